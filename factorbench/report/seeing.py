"""What a verdict's gain is over, and what it gives up: the sentences for its headline, and its alerts by signature."""

from collections.abc import Iterator

from factorbench.analysis.verdict import Verdict
from factorbench.report import wording
from factorbench.report.wording import Table, number
from factorbench.results.record import Record
from factorbench.text import printable, some

_NAMED = 3
_MOST_SIGNATURES = 100


def sentences(record: Record, verdict: Verdict) -> Iterator[str]:
    yield from _given_up(record, verdict)
    yield from _not_as_found(record, verdict)
    for blind in verdict.sees_less:
        sees = f"which sees {number(blind.seen_pct)}% of what the baseline sees"
        missed = f" It would miss {_listed(blind.missed)}." if blind.missed else ""
        yield f"Passed over: {wording.settings(blind.levels)}, {sees}.{missed}"
    means = record.means(record.measured_at(verdict.condition | verdict.best))
    if refused := means.get("rules_failed"):
        total = refused + means.get("rules_loaded", 0)
        yield f"{refused:,.0f} of the {total:,.0f} rules were refused, and so cost nothing. The warnings name them."
    if record.facts.get("replay_on_board"):
        yield unmeasured_on_board(record.facts.get("generator_cpu", ""))
    if not record.experiment:
        return
    workload, traffic = record.experiment.workload_at(verdict.best), record.experiment.traffic
    if stand_ins := (*workload.stand_ins, *(traffic.stand_ins if workload.READS_PAYLOADS else ())):
        yield f"This was not measured on your own set-up: factorbench used {', and '.join(stand_ins)}."


def unmeasured_on_board(generator_cpu: str) -> str:
    if generator_cpu:
        share = f"CPU {generator_cpu} was kept for the generator, and did the kernel's receiving too"
    else:
        share = "no core could be spared, so the generator took CPU time from the workload"
    return (
        "The board replayed to itself, so its network card, the driver and their interrupts were not measured. "
        f"The rates are a guide only: {share}."
    )


def _listed(missed: tuple[str, ...] | list[str]) -> str:
    return "; ".join(missed[:_NAMED])


def _given_up(record: Record, verdict: Verdict) -> Iterator[str]:
    if verdict.seen_pct is None or verdict.seen_pct >= 100 or verdict.best == verdict.baseline_levels:
        return
    sighting = record.folder.seen.sightings().at(verdict.condition | verdict.best)
    missed = f" It gives up {_listed(sighting.missed)}." if sighting and sighting.missed else ""
    yield f"The advice sees less: {number(verdict.seen_pct)}% of what the baseline sees.{missed}"


def _not_as_found(record: Record, verdict: Verdict) -> Iterator[str]:
    factors = record.experiment.factors if record.experiment else ()
    found = {f.name: f.found for f in factors if f.name in verdict.baseline_levels and f.found is not None}
    if differing := {name: level for name, level in found.items() if level != verdict.baseline_levels[name]}:
        baseline = wording.settings({name: verdict.baseline_levels[name] for name in differing})
        what = "The gain is not over" if verdict.gain_confirmed else "The baseline is not"
        yield f"{what} the sensor as found: the baseline has {baseline}, and the sensor {wording.settings(differing)}."


def alert_tables(record: Record) -> Iterator[Table]:
    sightings = record.folder.seen.sightings()
    for verdict in record.verdicts:
        sides = {"baseline": verdict.baseline_levels}
        if verdict.best != verdict.baseline_levels:
            sides["advice"] = verdict.best
        measured = {name: sightings.at(verdict.condition | levels) for name, levels in sides.items()}
        counted = {name: sighting for name, sighting in measured.items() if sighting and sighting.trials}
        if "baseline" not in counted:
            continue
        baseline = counted["baseline"]
        columns = {"expected": {sid: count / baseline.trials for sid, count in baseline.expected.items()}}
        columns |= {name: {sid: n / own.trials for sid, n in own.alerts.items()} for name, own in counted.items()}
        sids = {sid for column in columns.values() for sid in column}
        ranked = sorted(sids, key=lambda sid: (-columns["expected"].get(sid, 0), sid))
        if not ranked:
            continue
        rows = [
            [sid, printable(sightings.messages.get(sid, ""))[:70], *(_count(c.get(sid, 0)) for c in columns.values())]
            for sid in ranked[:_MOST_SIGNATURES]
        ]
        total = ["all", "", *(_count(sum(column.values())) for column in columns.values())]
        notes = [
            "Means per trial. Expected is what the baseline raises offline on the same packets. Where a capture is "
            "looped, a rule with a threshold raises fewer."
        ]
        if rest := ranked[_MOST_SIGNATURES:]:
            notes.append(f"Also counted in the last row: sid {some(rest)}.")
        title = f"Alerts by signature{wording.where(verdict.condition)}"
        yield Table(title, ["sid", "message", *columns], [*rows, total], 2, notes)


def _count(mean: float) -> str:
    return f"{round(mean, 1):,g}" if mean < 1000 else f"{mean:,.0f}"
