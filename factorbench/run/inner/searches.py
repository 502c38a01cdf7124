"""Rate searches within a run. Their state is `search.csv`, so they resume like any trial."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ClassVar

from factorbench.analysis.allowance import FREE_PER_SETUP
from factorbench.analysis.bit_rate import both_ways, frame_bytes
from factorbench.analysis.rate_search import Outcome, Probe, Rate, Search, next_probe
from factorbench.analysis.recorded import BLAMELESS_FAULTS
from factorbench.analysis.rule_search import RuleCount
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import RateSearch
from factorbench.jobs import Fault, TrialFailed
from factorbench.metrics import SEARCHED_METRIC
from factorbench.results.store import TRAILING_COLUMNS
from factorbench.run.inner.recording import columns_of, record_trial, status_of
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, Result, SensorRun
from factorbench.traffic.base import Traffic

_OWN_COLUMNS = ("search", "trial", "pps", "rule_count", "seconds", "status", "reason", *TRAILING_COLUMNS)


def search_of(sensor: Sensor, traffic: Traffic) -> Search:
    given = sensor.experiment.rate_search or RateSearch()
    ceiling = min(filter(None, (given.max_pps, sensor.wiring.line_pps_limit)))
    return Search(given.min_pps, ceiling, given.loss_pct, given.width_pct, given.trial_s(traffic), given.max_trials)


def _rows(sensor: Sensor, label: str, setup: int) -> list[dict[str, str]]:
    rows = [row for row in sensor.folder.search_table.rows() if row["setup"] == str(setup)]
    if not re.fullmatch(r"trial \d+", label):
        return [row for row in rows if row["search"] == label]
    # Other set-ups may have ended while this one's search was cut short, so its rows can have earlier numbers too.
    ended = [int(row["trial"]) for row in sensor.folder.trials_table.rows() if row["setup"] == str(setup)]
    return [row for row in rows if int(row["search"].split()[1]) > max(ended, default=0)]


def number_in(row: dict[str, str], name: str) -> float | None:
    return float(row[name]) if row.get(name) else None


def loss_of(row: dict[str, str]) -> float | None:
    """A sensor that holds its packets and loses its alerts has not held the load."""
    loss = number_in(row, "loss_pct")
    return None if loss is None else max(loss, number_in(row, "alerts_lost_pct") or 0)


def _metrics_of(row: dict[str, str]) -> dict[str, float]:
    return {name: float(cell) for name, cell in row.items() if cell and name not in _OWN_COLUMNS}


def _outcome(row: dict[str, str]) -> Outcome:
    loss, offered, drain = loss_of(row), number_in(row, "offered_pps"), number_in(row, "drain_s")
    processed = None if loss is None or offered is None else offered * (1 - loss / 100)
    frame = frame_bytes(_metrics_of(row))
    return Outcome(float(row["pps"]), float(row["seconds"]), loss, offered, processed, drain, frame)


class Searching(Purpose):
    """A search for the rate. `rule_searches` puts a count of rules in its place."""

    MAY_FALL_SHORT = True
    NAME: ClassVar[str] = "rate search"
    KEY: ClassVar[str] = "rates"
    """Of the answers in `verdict.json`."""
    COLUMN: ClassVar[str] = "pps"
    UNIT: ClassVar[str] = "pps"
    METRICS: ClassVar[tuple[str, str, str]] = (SEARCHED_METRIC, "max_pps_upper", "safe_pps")
    """The names of an answer's `bounds`."""
    UNBOUNDED: ClassVar[str] = "Some rates are only 'at least', with no max_pps_upper: the {limit} was the limit."

    @classmethod
    def follows(cls, verdict: Verdict, sensor: Sensor) -> bool:
        """Whether the verdict is to have final searches. A sweep has searched at each of its levels already."""
        experiment = sensor.experiment
        return not verdict.sweep if experiment.response_is_searched else experiment.rate_search is not None

    @classmethod
    def search(cls, sensor: Sensor, levels: Levels) -> Search:
        return search_of(sensor, sensor.effective.traffic_at(levels))

    @classmethod
    def decide(cls, search: Search, rows: list[dict[str, str]]) -> Probe | Rate | RuleCount:
        return next_probe(search, list(map(_outcome, rows)))

    @classmethod
    def next_step(cls, sensor: Sensor, label: str, levels: Levels, setup: int = 0) -> Probe | Rate | RuleCount:
        # Only the final searches spend trials on the safe rate.
        search = replace(cls.search(sensor, levels), repeats=not label.startswith("trial "))
        counted, forgiven = [], 0
        for row in _rows(sensor, label, setup):
            # Each probe has the allowance of a set-up.
            forgiven = forgiven + 1 if row.get("fault") in BLAMELESS_FAULTS else 0
            counted += [] if 0 < forgiven <= FREE_PER_SETUP else [row]
        return cls.decide(search, counted)

    def label(self, run: SensorRun) -> str:
        raise NotImplementedError

    def conclude(self, run: SensorRun, rate: Rate | RuleCount) -> None:
        raise NotImplementedError

    def most_trials(self, sensor: Sensor) -> int:
        return self.setup.trials * sensor.experiment.search_options.max_trials

    def probe(self, run: SensorRun) -> Probe | None:
        """Concludes a search that has its answer, as one may that was killed just after its last trial."""
        step = self.next_step(run.sensor, self.label(run), self.setup.levels, self.setup.number)
        if isinstance(step, Probe):
            return step
        self.conclude(run, step)
        return None

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic | None:
        probe = self.probe(run)
        return planned.at_rate(probe.pps, probe.seconds) if probe else None

    def record(self, run: SensorRun, result: Result) -> None:
        sensor, label = run.sensor, self.label(run)
        if (probe := self.probe(run)) is None:
            return
        if not isinstance(result, TrialFailed) and "loss_pct" not in result:
            raise FactorbenchError(f"a {self.NAME} needs loss_pct. Use UDP, and let a command print 'processed'.")
        metrics = {} if isinstance(result, TrialFailed) else columns_of(sensor, result)
        row = {"search": label, "trial": len(_rows(sensor, label, self.setup.number)) + 1, self.COLUMN: probe.pps}
        row |= {"seconds": probe.seconds, **status_of(sensor, result)}
        row |= {name: value for name, value in metrics.items() if name not in row}
        fault = result.fault if isinstance(result, TrialFailed) else ""
        sensor.folder.search_table.append(
            row | {"setup": self.setup.number, "fault": fault, **run.progress.pace.timing()}
        )
        found = f"failed: {row['reason']}" if row["reason"] else f"loss_pct {metrics['loss_pct']:.4g}"
        backlog = f", busy {metrics['drain_s']:g} s after" if metrics.get("drain_s") else ""
        alerts = f", alerts_lost_pct {metrics['alerts_lost_pct']:.4g}" if metrics.get("alerts_lost_pct") else ""
        load = both_ways(probe.pps, frame_bytes(metrics)) if self.UNIT == "pps" else f"{probe.pps:,.0f} {self.UNIT}"
        tried = f"{load} for {probe.seconds:g} s"
        run.journal.say(f"{self.NAME}, {label}  {tried}  {found}{backlog}{alerts}")
        self.probe(run)


class SearchedTrials(Searching):
    """A set-up of the planner's where the response is `max_pps`: each of its trials is a whole search."""

    def label(self, run: SensorRun) -> str:
        if not run.sensor.wiring.pool:
            return f"trial {run.progress.trials + 1}"
        # A pool's trial gets its number only as it ends.
        made = sum(row["setup"] == str(self.setup.number) for row in run.sensor.folder.trials_table.rows())
        return f"trial {made + 1} of set-up {self.setup.number} on {run.sensor.name}"

    def conclude(self, run: SensorRun, rate: Rate | RuleCount) -> None:
        rows = _rows(run.sensor, self.label(run), self.setup.number)
        run.progress.pace.began = datetime.fromisoformat(rows[0]["started"]).timestamp()
        lower, upper, _ = rate.bounds
        if lower is None:
            reasons = [row["reason"] for row in rows if row["reason"]]
            fault = Fault(rows[-1].get("fault") or Fault.WORKLOAD)
            record_trial(run, TrialFailed(fault, " ".join([rate.explanation, *reasons[-1:]])))
            return
        if upper is None:
            run.journal.note(self.UNBOUNDED.format(limit=rate.limit))
        distances = {abs(float(row[self.COLUMN]) - lower): row for row in rows if not row["reason"]}
        nearest = distances[min(distances)] if distances else {}
        bounds = {name: bound for name, bound in zip(self.METRICS, rate.bounds, strict=True) if bound is not None}
        record_trial(run, bounds | _metrics_of(nearest))


@dataclass(frozen=True)
class FinalSearch(Searching):
    """The rate of the baseline or the winner, after the confirmation."""

    name: str

    def label(self, run: SensorRun) -> str:
        return self.name

    def conclude(self, run: SensorRun, rate: Rate | RuleCount) -> None:
        run.journal.say(f"{self.NAME}, {self.name}  {rate.explanation}")
        run.end_setup()


def final_rates(
    sensor: Sensor, verdict: Verdict, kind: type[Searching] = FinalSearch
) -> tuple[list[dict[str, Any]], dict[str, Levels]]:
    """The verdict's `rates` or `rule_counts`, and the levels of the searches that are still open, by label."""
    rates: list[dict[str, Any]] = []
    unfinished: dict[str, Levels] = {}
    if not kind.follows(verdict, sensor) or verdict.baseline is None:
        return rates, unfinished
    extensions = len(sensor.folder.extensions())
    for number, part in enumerate(verdict.conditions or (verdict,), start=1):
        for of, chosen in (("baseline", part.baseline_levels), ("winner", part.best)):
            # The winner shares the baseline's search where they are the same.
            label = ("baseline" if chosen == part.baseline_levels else of) + f" {number}" * bool(verdict.conditions)
            label += f", extension {extensions}" * bool(extensions)
            levels = {**chosen, **part.condition}
            if not isinstance(rate := kind.next_step(sensor, label, levels), Probe):
                rates.append({"of": of, "condition": part.condition, "levels": levels, **rate.to_json()})
            else:
                unfinished[label] = levels
    return rates, unfinished
