"""Rate searches within a run. Their state is `search.csv`, so they resume like any trial."""

from collections.abc import Iterator
from dataclasses import dataclass

from factorbench.analysis.rate_search import Outcome, Probe, Rate, Search, next_probe
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.schema import SEARCH_TRIAL_S, RateSearch
from factorbench.run.state import Sensor, Visit
from factorbench.traffic.base import Traffic


@dataclass(frozen=True)
class FinalSearch:
    label: str
    """The winner shares the baseline's where they are the same."""
    of: str
    condition: Levels
    levels: Levels


def search_of(sensor: Sensor, traffic: Traffic) -> Search:
    given = sensor.experiment.rate_search or RateSearch()
    ceiling = min(filter(None, (given.max_pps, sensor.wiring.line_pps_limit)))
    seconds = given.seconds or traffic.seconds or SEARCH_TRIAL_S
    return Search(given.min_pps, ceiling, given.loss_pct, given.width_pct, seconds, given.max_trials)


def label_of(sensor: Sensor, visit: Visit) -> str | None:
    """None when the visit's trials are not searches."""
    searched = sensor.experiment.response_is_searched
    return visit.final_search or (f"trial {sensor.trials + 1}" if searched else None)


def rows_of(sensor: Sensor, label: str) -> list[dict[str, str]]:
    return [row for row in sensor.folder.search_table.rows() if row["search"] == label]


def progress(sensor: Sensor, label: str, levels: Levels) -> Probe | Rate:
    def number(row: dict[str, str], name: str) -> float | None:
        return float(row[name]) if row.get(name) else None

    outcomes = [
        Outcome(
            float(row["pps"]),
            float(row["seconds"]),
            *(number(row, name) for name in ("loss_pct", "offered_pps", "processed_pps", "drain_s")),
        )
        for row in rows_of(sensor, label)
    ]
    return next_probe(search_of(sensor, sensor.effective.traffic_at(levels)), outcomes)


def at_rate(traffic: Traffic, probe: Probe) -> Traffic:
    """The traffic with the probe's rate and length, in place of whichever keys gave its own."""
    cleared: dict[str, None] = {key: None for key in ("mbps", "packets") if key in type(traffic).model_fields}
    return traffic.model_copy(update={**cleared, "pps": probe.pps, "seconds": probe.seconds})


def final_searches(sensor: Sensor, verdict: Verdict) -> Iterator[FinalSearch]:
    experiment = sensor.experiment
    if experiment.rate_search is None or experiment.response_is_searched or verdict.baseline is None:
        return
    for number, part in enumerate(verdict.conditions or (verdict,), start=1):
        suffix = f" {number}" if verdict.conditions else ""
        yield FinalSearch(f"baseline{suffix}", "baseline", part.condition, {**part.baseline_levels, **part.condition})
        label = "baseline" if part.best == part.baseline_levels else "winner"
        yield FinalSearch(f"{label}{suffix}", "winner", part.condition, {**part.best, **part.condition})
