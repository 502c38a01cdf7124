"""What happened inside the trials at the baseline and at the best levels: packets, time series and bottleneck."""

from collections.abc import Mapping

import pandas as pd

from factorbench.analysis.effects import sweep
from factorbench.experiment import knobs
from factorbench.experiment.targets import Target
from factorbench.report import bottleneck, figures, holding, rates, rule_counts, summary, wording
from factorbench.report.document import Block, Fold, Gallery, Points
from factorbench.report.figures import Easel
from factorbench.report.wording import Table, number
from factorbench.results.record import Record, frame_of
from factorbench.text import printable

Sides = Mapping[str, pd.DataFrame]

_PLACES = {
    "processed": "processed",
    "kernel_drops": "kernel drops",
    "nic_drops": "NIC drops",
    "unaccounted": "unaccounted",
}
_SAMPLED = {
    "rx_pps": "received\n(packets/s)",
    "nic_drops": "NIC drops\n(per sample)",
    "pid_cpu_pct": "workload's CPU\n(% of a core)",
    "busiest_core_softirq_pct": "softirq, busiest\ncore (%)",
    "pid_rss_mb": "workload's\nmemory (MiB)",
    "temp_c": "temperature\n(\N{DEGREE SIGN}C)",
    "power_w": "power (W)",
}
_SOAKED = {
    "loss_pct": "loss (%)",
    "processed_pps": "processed\n(packets/s)",
    "temp_c": _SAMPLED["temp_c"],
    "cpu_mhz": "CPU clock\n(MHz)",
    "pid_cpu_pct": _SAMPLED["pid_cpu_pct"],
    "mem_available_mb": "available\nmemory (MiB)",
}
_MOST_BARS = 24
_OPEN_SIDES = 6


def sides(record: Record) -> Sides:
    """The trials to look into, by name: each condition's baseline and best levels, or a sweep's cells."""
    if record.is_sweep:
        cells = sweep.cells(record.study, record.trials, record.study.response)
        named = {wording.settings(cell.levels): cell.levels for cell in cells}
    else:
        named = {} if record.verdicts else {"baseline": record.baseline}
    for verdict in record.verdicts:
        where = wording.where(verdict.condition)
        named[f"baseline{where}"] = {**verdict.condition, **verdict.baseline_levels}
        if summary.changes(verdict, verdict.best):
            named[f"best levels{where}"] = {**verdict.condition, **verdict.best}
    return {name: rows for name, levels in named.items() if len(rows := record.measured_at(levels))}


def packets(record: Record, compared: Sides, easel: Easel) -> list[Block]:
    means = pd.DataFrame([record.means(rows) for rows in compared.values()], list(compared), ["sent", *_PLACES])
    counts = means[(means["sent"] > 0) & means["processed"].notna()].rename(columns=_PLACES)
    if counts.empty:
        return []
    shares = 100 * counts.drop(columns="sent").div(counts["sent"], axis="index").fillna(0).clip(lower=0)
    rows = counts.map(lambda n: wording.UNKNOWN if pd.isna(n) else f"{round(n):,}").reset_index().to_numpy().tolist()
    note = "Mean packets per trial. Unaccounted packets were left in a buffer, or lost before the sensor counted them."
    table = Table("", ["", "sent", *_PLACES.values()], rows, notes=[note])
    plots = [Gallery([easel.keep("packets", figures.ledger(shares))])] if len(shares) <= _MOST_BARS else []
    return [*plots, table if len(rows) <= _OPEN_SIDES else Fold("The counts", [table])]


def time_series(record: Record, compared: Sides, easel: Easel) -> list[Block]:
    """Under conditions, of the first with a gain."""
    names = list(compared)
    best = next((place for place, name in enumerate(names) if name.startswith("best levels")), 0)
    trials = {}
    for name in [] if record.is_sweep else names[max(best - 1, 0) : best + 1]:
        typical = (
            compared[name].sort_values(record.study.response, kind="stable")["trial"].iloc[len(compared[name]) // 2]
        )
        samples = record.samples(typical).reindex(columns=["interval_s", *_SAMPLED]).dropna(subset="interval_s")
        if len(samples):
            trials[f"{printable(name)} (trial {typical})"] = samples.set_index(samples["interval_s"].cumsum())
    columns = {
        column: label
        for column, label in _SAMPLED.items()
        if any((samples[column] > 0).any() for samples in trials.values())
        and not (column == "busiest_core_softirq_pct" and _shares_machine(record))
    }
    if not columns:
        return []
    picture = easel.keep("time_series", figures.time_series(trials, columns, "sampling"))
    return ["For each set of levels, the trial with the median response.", Gallery([picture])]


def soak(record: Record, easel: Easel) -> list[Block]:
    blocks: list[Block] = [*holding.soak(record)]
    slices = frame_of(record.folder.soak_table).dropna(axis="columns", how="all")
    if "t_s" in slices and (columns := {column: label for column, label in _SOAKED.items() if column in slices}):
        gave_way_s = record.soak.at_s if record.soak else None
        figure = figures.time_series({"the advice": slices.set_index("t_s")}, columns, "the soak", gave_way_s)
        blocks.append(Gallery([easel.keep("soak", figure)]))
    return blocks


def _shares_machine(record: Record) -> bool:
    return record.facts.get("virtual") == "namespace"


def _remedies(record: Record, suspect: str) -> str:
    """The knobs that relieve it, but for those that the experiment sets, or whose option is at its best already."""
    if record.experiment is None:
        return ""
    tried = [target for change in record.experiment.changes for target in change.all_targets]
    options = dict(record.experiment.workload)
    untried = [
        name
        for name, knob in knobs.likeliest(record.experiment.workload.type, [suspect]).items()
        if suspect in knob.relieves
        and options.get(knob.targets[0].get("option", "")) != knob.high
        and not any(Target.model_validate(ours).overlaps(theirs) for ours in knob.targets for theirs in tried)
    ]
    return f" Knobs not yet tried that may relieve it: {', '.join(untried)}." if untried else ""


def bottlenecks(record: Record, compared: Sides) -> list[Block]:
    cores = int(record.facts.get("cpu_count") or 1)
    entries = []
    for name, rows in compared.items():
        found = bottleneck.suspects(record.means(rows), cores, shares_machine=_shares_machine(record))
        entries.append((name, [f"{each.name}: {each.evidence}.{_remedies(record, each.name)}" for each in found]))
    for searched, (subject, _) in zip(record.rates, rates.explanations(record), strict=True):
        if searched.rate.limit != "device":
            entries.append((subject, [f"The {searched.rate.limit}: the sensor held {rates.bounds(searched.rate)}."]))
    if not entries:
        return []
    blocks: list[Block] = [Points(entries)]
    if _shares_machine(record):
        blocks.append(
            "A namespace shares its cores, disk and memory with its host, so their load is not taken as evidence. "
            "A workload that drops packets at little CPU is most likely held back by the sensor's CPU quota."
        )
    return blocks if len(entries) <= _OPEN_SIDES else [Fold(f"For each of {len(entries)} sets of levels", blocks)]


def rate_searches(record: Record) -> list[Block]:
    columns = {"pps": "asked (pps)", "seconds": "seconds", "offered_pps": "offered (pps)"}
    columns |= {"offered_mbps": "offered (Mbit/s)", "loss_pct": "loss (%)"}
    return _searches(record, rates.explanations(record), columns)


def rule_searches(record: Record) -> list[Block]:
    columns = {"rule_count": "rules", "seconds": "seconds", "loss_pct": "loss (%)", "drain_s": "drain (s)"}
    columns |= {"peak_memory_mb": "memory (MiB)", "load_s": "load time (s)"}
    return _searches(record, rule_counts.explanations(record), columns)


def _searches(record: Record, explanations: list[tuple[str, str]], headings: Mapping[str, str]) -> list[Block]:
    if not explanations:
        return []
    probes = frame_of(record.folder.search_table).reindex(columns=["search", "status", "reason", *headings])
    rows = [[name, why or status, *map(number, rest)] for name, status, why, *rest in probes.to_numpy().tolist()]
    header = ("search", "status", *headings.values())
    told = Points([(subject, [explanation]) for subject, explanation in explanations])
    return [told, Fold(f"The searches' {len(rows)} trials", [Table("", header, rows, 2)])] if rows else [told]
