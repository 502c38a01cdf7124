"""Rate searches within a run. Their state is `search.csv`, so they resume like any trial."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from factorbench.analysis.allowance import FREE_PER_SETUP
from factorbench.analysis.rate_search import Outcome, Probe, Rate, Search, next_probe
from factorbench.analysis.recorded import BLAMELESS_FAULTS
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import SEARCH_TRIAL_S, RateSearch
from factorbench.jobs import Fault, TrialFailed
from factorbench.metrics import SEARCHED_METRIC
from factorbench.results.store import TRAILING_COLUMNS
from factorbench.run.inner.recording import columns_of, record_trial, status_of
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, Result, SensorRun
from factorbench.traffic.base import Traffic

_OWN_COLUMNS = ("search", "trial", "pps", "seconds", "status", "reason", *TRAILING_COLUMNS)


def search_of(sensor: Sensor, traffic: Traffic) -> Search:
    given = sensor.experiment.rate_search or RateSearch()
    ceiling = min(filter(None, (given.max_pps, sensor.wiring.line_pps_limit)))
    seconds = given.seconds or traffic.seconds or SEARCH_TRIAL_S
    return Search(given.min_pps, ceiling, given.loss_pct, given.width_pct, seconds, given.max_trials)


def _rows(sensor: Sensor, label: str) -> list[dict[str, str]]:
    return [row for row in sensor.folder.search_table.rows() if row["search"] == label]


def _next_step(sensor: Sensor, label: str, levels: Levels) -> Probe | Rate:
    search = search_of(sensor, sensor.effective.traffic_at(levels))
    # Only the final searches spend trials on the safe rate.
    search = replace(search, repeats=not label.startswith("trial "))
    outcomes, forgiven = [], 0
    for row in _rows(sensor, label):
        # Each probe has the allowance of a set-up.
        forgiven = forgiven + 1 if row.get("fault") in BLAMELESS_FAULTS else 0
        outcomes += [] if 0 < forgiven <= FREE_PER_SETUP else [_outcome(row)]
    return next_probe(search, outcomes)


def _outcome(row: dict[str, str]) -> Outcome:
    loss, offered, drain = (float(row[n]) if row.get(n) else None for n in ("loss_pct", "offered_pps", "drain_s"))
    processed = None if loss is None or offered is None else offered * (1 - loss / 100)
    return Outcome(float(row["pps"]), float(row["seconds"]), loss, offered, processed, drain)


class _Searching(Purpose):
    MAY_FALL_SHORT = True

    def label(self, run: SensorRun) -> str:
        raise NotImplementedError

    def conclude(self, run: SensorRun, rate: Rate) -> None:
        raise NotImplementedError

    def most_trials(self, sensor: Sensor) -> int:
        return self.setup.trials * search_of(sensor, sensor.experiment.traffic).max_trials

    def _probe(self, run: SensorRun) -> Probe | None:
        """Concludes a search that has its answer, as one may that was killed just after its last trial."""
        step = _next_step(run.sensor, self.label(run), self.setup.levels)
        if isinstance(step, Probe):
            return step
        self.conclude(run, step)
        return None

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic | None:
        probe = self._probe(run)
        return planned.at_rate(probe.pps, probe.seconds) if probe else None

    def record(self, run: SensorRun, result: Result) -> None:
        sensor, label = run.sensor, self.label(run)
        if (probe := self._probe(run)) is None:
            return
        if not isinstance(result, TrialFailed) and "loss_pct" not in result:
            raise FactorbenchError("a rate search needs loss_pct. Use UDP, and let a command print 'processed'.")
        metrics = {} if isinstance(result, TrialFailed) else columns_of(sensor, result)
        row = {"search": label, "trial": len(_rows(sensor, label)) + 1, "pps": probe.pps, "seconds": probe.seconds}
        row |= status_of(sensor, result)
        row |= {name: value for name, value in metrics.items() if name not in row}
        fault = result.fault if isinstance(result, TrialFailed) else ""
        sensor.folder.search_table.append(
            row | {"setup": self.setup.number, "fault": fault, **run.progress.pace.timing()}
        )
        found = f"failed: {row['reason']}" if row["reason"] else f"loss_pct {metrics['loss_pct']:.4g}"
        backlog = f", busy {metrics['drain_s']:g} s after" if metrics.get("drain_s") else ""
        run.journal.say(f"rate search, {label}  {probe.pps:,.0f} pps for {probe.seconds:g} s  {found}{backlog}")
        self._probe(run)


class SearchedTrials(_Searching):
    """A set-up of the planner's where the response is `max_pps`: each of its trials is a whole search."""

    def label(self, run: SensorRun) -> str:
        if not run.sensor.wiring.pool:
            return f"trial {run.progress.trials + 1}"
        # A pool's trial gets its number only as it ends.
        made = sum(row["setup"] == str(self.setup.number) for row in run.sensor.folder.trials_table.rows())
        return f"trial {made + 1} of set-up {self.setup.number} on {run.sensor.name}"

    def conclude(self, run: SensorRun, rate: Rate) -> None:
        rows = _rows(run.sensor, self.label(run))
        run.progress.pace.began = datetime.fromisoformat(rows[0]["started"]).timestamp()
        if rate.lower_pps is None:
            reasons = [row["reason"] for row in rows if row["reason"]]
            fault = Fault(rows[-1].get("fault") or Fault.WORKLOAD)
            record_trial(run, TrialFailed(fault, " ".join([rate.explanation, *reasons[-1:]])))
            return
        if rate.upper_pps is None:
            run.journal.note(f"Some rates are only 'at least', with no max_pps_upper: the {rate.limit} was the limit.")
        distances = {abs(float(row["pps"]) - rate.lower_pps): row for row in rows if not row["reason"]}
        metrics = {k: float(v) for k, v in distances[min(distances)].items() if v and k not in _OWN_COLUMNS}
        upper = {} if rate.upper_pps is None else {"max_pps_upper": rate.upper_pps}
        safe = {} if rate.safe_pps is None else {"safe_pps": rate.safe_pps}
        record_trial(run, {SEARCHED_METRIC: rate.lower_pps, **upper, **safe, **metrics})


@dataclass(frozen=True)
class FinalSearch(_Searching):
    """The rate of the baseline or the winner, after the confirmation."""

    name: str

    def label(self, run: SensorRun) -> str:
        return self.name

    def conclude(self, run: SensorRun, rate: Rate) -> None:
        run.journal.say(f"rate search, {self.name}  {rate.explanation}")
        run.end_setup()


def final_rates(sensor: Sensor, verdict: Verdict) -> tuple[list[dict[str, Any]], dict[str, Levels]]:
    """The verdict's `rates`, and the levels of the searches that are still open, by label."""
    experiment = sensor.experiment
    rates: list[dict[str, Any]] = []
    unfinished: dict[str, Levels] = {}
    # A sweep of rates has searched at each of its levels already.
    wanted = not verdict.sweep if experiment.response_is_searched else experiment.rate_search is not None
    if not wanted or verdict.baseline is None:
        return rates, unfinished
    extensions = len(sensor.folder.extensions())
    for number, part in enumerate(verdict.conditions or (verdict,), start=1):
        for of, chosen in (("baseline", part.baseline_levels), ("winner", part.best)):
            # The winner shares the baseline's search where they are the same.
            label = ("baseline" if chosen == part.baseline_levels else of) + f" {number}" * bool(verdict.conditions)
            label += f", extension {extensions}" * bool(extensions)
            levels = {**chosen, **part.condition}
            if isinstance(rate := _next_step(sensor, label, levels), Rate):
                rates.append({"of": of, "condition": part.condition, "levels": levels, **rate.to_json()})
            else:
                unfinished[label] = levels
    return rates, unfinished
