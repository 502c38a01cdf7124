"""The soak: the advice under its load for a long time, after the confirmation and outside `max_trials`."""

import csv
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from factorbench import samples
from factorbench.analysis.bit_rate import frame_bytes, in_mbps
from factorbench.analysis.metric_kinds import LOSS_POINTS, Cause, Kind, kind_of
from factorbench.analysis.soak import (
    GaveWay,
    Limits,
    Promise,
    Slice,
    judge,
    last_quarter,
    may_have_grown,
)
from factorbench.analysis.study import Levels, Setup, Trial
from factorbench.experiment.parsing import study_of
from factorbench.jobs import Fault, Symptom, TrialFailed
from factorbench.results.files import write_json
from factorbench.run.inner.rate_searches import FinalRateSearch
from factorbench.run.inner.recording import with_response
from factorbench.run.inner.rule_searches import FinalRuleSearch
from factorbench.run.sensor import Sensor
from factorbench.run.state import Attempt, Purpose, Result, SensorRun
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Workload

_SLICES = 120
_SHORTEST_SLICE_S = 0.5
_RUNS_PER_ROUND = 500
_TRIES = 2
_SAMPLED = {"temp_c": "temp_c_mean", "cpu_mhz": "cpu_mhz_mean", "pid_cpu_pct": "pid_cpu_pct_mean",
               "mem_available_mb": "mem_available_mb_min", "mem_available_pct": "mem_available_pct_min",
               "iowait_pct": "iowait_pct_mean", "throttled": "throttled"}  # fmt: skip
"""The sampler's columns that a slice keeps, each with the metric that stands for it over a whole trial."""
_LIKE_A_SLICES_LOSS = ("loss_pct", "sustained_loss_pct", "iperf_loss_pct")
_SEARCHED = (*FinalRateSearch.METRICS, *FinalRuleSearch.METRICS)
_LOSS_FREE_POINTS = 0.1
_WHOLE = 0.9


def _promise(sensor: Sensor, score: float, made: Sequence[Mapping[str, float]]) -> Promise:
    """By the response or, where that grows with a trial's length, by the sustained loss."""
    experiment = sensor.experiment
    response = experiment.response
    if experiment.each_trial_is_a_search:
        return Promise("sustained_loss_pct", "minimize", experiment.search_options.loss_pct, (), _LOSS_FREE_POINTS)
    losses = [metrics["sustained_loss_pct"] for metrics in made if "sustained_loss_pct" in metrics]
    kind = kind_of(response.column)
    if losses and not kind.is_level:
        return Promise("sustained_loss_pct", "minimize", fmean(losses), losses, LOSS_POINTS)
    least = LOSS_POINTS if kind is Kind.LOSS else 0
    return Promise(response.column, response.goal, score, [metrics[response.column] for metrics in made], least)


@dataclass(frozen=True)
class Soak(Purpose):
    """One unbroken trial under traffic. With no traffic, the command is run again until the time is up."""

    seconds: float
    promise: Promise
    pps: float | None
    """In place of the experiment's own rate, where that is searched for."""
    verdict: Mapping[str, object]
    """What `verdict.json` is to hold beside `sustained`."""
    rules: int | None = None
    """How many rules to load, where that is searched for."""
    limits: Limits = field(default_factory=Limits)

    def announce(self, run: SensorRun) -> None:
        """Once in each run: a soak that was killed starts again."""
        if run.progress.round != (line := f"soak: the advice for {self.seconds:g} s"):
            run.progress.round = line
            run.journal.say(line)
            run.sensor.folder.soak_table.clear()

    def most_trials(self, sensor: Sensor) -> int:
        return 1 if sensor.experiment.has_traffic else min(_RUNS_PER_ROUND, int(self.seconds) + 1)

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic:
        if self.pps:
            return planned.at_rate(self.pps, self.seconds)
        return planned.lasting(self.seconds) if run.sensor.experiment.has_traffic else planned

    def workload(self, run: SensorRun, planned: Workload) -> Workload:
        return planned.with_rules(self.rules, run.sensor.experiment.seed) if self.rules else planned

    def watch_every_s(self, sensor: Sensor) -> float | None:
        return max(_SHORTEST_SLICE_S, self.seconds / _SLICES) if sensor.experiment.has_traffic else None

    def record(self, run: SensorRun, result: Result) -> None:
        table, has_traffic = run.sensor.folder.soak_table, run.sensor.experiment.has_traffic
        if not (isinstance(result, TrialFailed) or run.sensor.experiment.each_trial_is_a_search):
            result = with_response(run, dict(result))
        if not (isinstance(result, TrialFailed) or self.promise.metric in result):
            result = TrialFailed(Fault.WORKLOAD, f"the soak gave no number for '{self.promise.metric}'")
        if has_traffic:
            table.clear()
            for row in _slices(run, run.attempt) if run.attempt else ():
                table.append(row)
        slices = [{name: float(cell) for name, cell in row.items() if cell} for row in table.rows()]
        if isinstance(result, TrialFailed):
            self._failed(run, result, slices)
            return
        if has_traffic:
            self._judge_trial(run, result, slices)
            return
        t_s = round((slices[-1]["t_s"] if slices else 0) + time.time() - run.progress.pace.began, 2)
        sampled = {name: result[metric] for name, metric in _SAMPLED.items() if metric in result}
        judged = (self.promise.metric, *(limit.metric for limit in self.limits.limits))
        slices.append({"t_s": t_s, **sampled, **{name: result[name] for name in judged if name in result}})
        table.append(slices[-1])
        if t_s >= self.seconds:
            self._judge_repeats(run, slices)

    def _judge_repeats(self, run: SensorRun, repeats: Sequence[Slice]) -> None:
        score = fmean(each[self.promise.metric] for each in repeats)
        breaches = (self.limits.broken(each, each["t_s"]) for each in repeats)
        gave_way = judge(self.promise, score, repeats, self.promise.metric) or next(filter(None, breaches), None)
        self._conclude(run, score, gave_way, next(filter(None, map(self.limits.doubt, repeats)), ""))

    def _judge_trial(self, run: SensorRun, metrics: Mapping[str, float], slices: Sequence[Slice]) -> None:
        score = metrics[self.promise.metric]
        if doubt := self._ended_early(run, metrics):
            self._end(run, reason=doubt)
            return
        gave_way, doubt = None, self._may_be_a_total(score)
        if not doubt:
            column = "loss_pct" if self.promise.metric in _LIKE_A_SLICES_LOSS else self.promise.metric
            gave_way = judge(self.promise, score, slices, column)
        gave_way = gave_way or _lost_alerts(run.sensor, metrics)
        gave_way = gave_way or self.limits.broken(metrics) or self.limits.broken(_ending(metrics, slices))
        frame = frame_bytes(metrics)
        bits = {"mbps": in_mbps(self.pps, frame), "frame_bytes": frame} if self.pps else {}
        self._conclude(run, score, gave_way, doubt or self.limits.doubt(metrics), **bits)

    def _conclude(self, run: SensorRun, score: float, gave_way: GaveWay | None, doubt: str, **more: object) -> None:
        if doubt and not gave_way:
            self._end(run, reason=doubt, **more)
        else:
            self._end(run, score=score, held=gave_way is None, gave_way=gave_way and asdict(gave_way), **more)

    def _ended_early(self, run: SensorRun, metrics: Mapping[str, float]) -> str:
        assert run.attempt
        counted = metrics.get("sent", 0) / (metrics.get("offered_pps") or math.inf)
        lasted = min(counted or math.inf, samples.length_s(run.attempt.texts["sampler"]))
        if lasted < _WHOLE * self.seconds:
            return f"its traffic ended after {lasted:.0f} s. A command must run for FACTORBENCH_SECONDS"
        return ""

    def _may_be_a_total(self, score: float) -> str:
        name, promised = self.promise.metric, self.promise.score
        if may_have_grown(name, promised, score):
            return (
                f"{name} was {score:.4g} against {promised:.4g}, but may be a total that grows with the "
                "length. Judge by a rate or a level, named like errors_per_s or delay_ms"
            )
        return ""

    def _failed(self, run: SensorRun, failure: TrialFailed, slices: Sequence[Slice]) -> None:
        reason, texts = run.sensor.public(failure.reason), run.attempt.texts if run.attempt else {}
        cause: Cause = "memory" if failure.symptom in (Symptom.OUT_OF_MEMORY, Symptom.KILLED) else "unknown"
        if failure.fault == Fault.DISK or texts.get("watch", "").endswith("full\n"):
            cause, reason = "disk", "the sensor's disk filled up"
        elif failure.fault.blameless:
            run.progress.soak_tries += 1
            run.end_setup()
            if run.progress.soak_tries >= _TRIES:
                self._end(run, reason=reason)
            return
        working = [each["t_s"] for each in slices if each.get("processed_pps", each.get("pid_cpu_pct", 0)) > 0]
        detail = f"{reason[:1].upper()}{reason[1:]}."
        self._end(run, held=False, gave_way=asdict(GaveWay(working[-1] if working else None, cause, detail)))

    def _end(self, run: SensorRun, **found: object) -> None:
        self.write_verdict(run, **found)
        run.end_setup()

    def write_verdict(self, run: SensorRun, **found: object) -> None:
        promised = {"seconds": self.seconds, "metric": self.promise.metric, "promised": self.promise.score}
        soak = promised | {"score": None, "held": None, "gave_way": None} | ({"pps": self.pps} if self.pps else {})
        write_json(run.sensor.folder.verdict_file, {**self.verdict, "sustained": soak | found})
        ending = {True: "held", False: "gave way", None: f"cannot tell: {found.get('reason')}"}
        run.journal.say(f"soak  {ending[found.get('held')]}")  # type: ignore[index]


def planned(run: SensorRun, setup: Setup, verdict: Mapping[str, Any], trials: Sequence[Trial]) -> Soak | None:
    """The soak that is to write this verdict. Where there is no load to make one at, the verdict is written now."""
    sensor, experiment = run.sensor, run.sensor.experiment
    assert experiment.soak
    made = [trial.metrics for trial in trials if trial.response is not None and trial.levels == setup.levels]
    soak = Soak(setup, experiment.soak, _promise(sensor, verdict["score"], made), None, verdict)
    soak = replace(soak, limits=_limits(sensor, setup.levels, made))
    if not experiment.each_trial_is_a_search:
        return soak
    key, name = ("rule_counts", "safe_rules") if experiment.searches_rules else ("rates", "safe_pps")
    winners = [each for each in verdict[key] if each["of"] == "winner"]
    # A sweep has no closing search, so its own searches say what to plan on.
    safe = min((each.get(name) or 0 for each in winners[:1] or made), default=0)
    if not safe:
        soak.write_verdict(run, reason=f"the search found no {name} to run it at")
        return None
    return replace(soak, rules=int(safe)) if experiment.searches_rules else replace(soak, pps=safe)


def _limits(sensor: Sensor, levels: Levels, made: Sequence[Mapping[str, float]]) -> Limits:
    experiment = sensor.experiment
    assert experiment.soak
    # What a search finds is no metric of any one trial.
    limits = [each for each in study_of(experiment, sensor.left_out).limits if each.metric not in _SEARCHED]
    if experiment.each_trial_is_a_search:
        limits = [each for each in limits if each.metric != experiment.response.column]
    values = {each.metric: [metrics[each.metric] for metrics in made if each.metric in metrics] for each in limits}
    usual = {name: fmean(found) for name, found in values.items() if found}
    if not experiment.has_traffic:
        return Limits(limits, usual)
    counted = [
        metrics["sent"] / metrics["offered_pps"] for metrics in made if "sent" in metrics and metrics.get("offered_pps")
    ]
    trial_s = fmean(counted) if counted else sensor.effective.traffic_at(levels).length_s()
    return Limits(limits, usual, experiment.soak / (trial_s or experiment.soak))


def _lost_alerts(sensor: Sensor, metrics: Mapping[str, float]) -> GaveWay | None:
    """A search counts them as loss, and so must the soak of its answer."""
    experiment, lost = sensor.experiment, metrics.get("alerts_lost_pct", 0)
    if experiment.each_trial_is_a_search and lost > experiment.search_options.loss_pct + _LOSS_FREE_POINTS:
        return GaveWay(None, "backlog", f"{lost:.3g}% of its alerts did not reach the index.")
    return None


def _ending(metrics: Mapping[str, float], slices: Sequence[Slice]) -> dict[str, float]:
    """The means of the soak's last quarter, under their metrics' names."""
    columns = {metric: column for column, metric in _SAMPLED.items()}
    # Slices take every drop of the interface for loss. The ledger knows which of them were none.
    if metrics.get("loss_pct"):
        columns |= dict.fromkeys(("loss_pct", "sustained_loss_pct"), "loss_pct")
    means = {metric: last_quarter(slices, column) for metric, column in columns.items()}
    return {metric: mean for metric, mean in means.items() if mean is not None}


def _slices(run: SensorRun, attempt: Attempt) -> list[dict[str, float]]:
    """The sampler's rows while traffic arrived, each with its part of the running workload's own counts."""
    lines = attempt.texts.get("sampler", "").splitlines()
    try:
        rows = [{name: float(cell) for name, cell in row.items() if cell} for row in csv.DictReader(lines)]
    except (ValueError, TypeError, csv.Error):
        return []
    rows = [row for row in rows if row.get("interval_s") and "time" in row]
    arrived = [row.get("rx_packets", 0) + row.get("nic_drops", 0) for row in rows]
    least = 0.05 * max(arrived, default=0)
    loaded = [index for index, count in enumerate(arrived) if count > least]
    if not loaded:
        return []
    began = rows[loaded[0]]["time"] - rows[loaded[0]]["interval_s"]
    # The last row had traffic for only a part of its time.
    loaded = loaded[:-1] or loaded
    counts = _counts(run, attempt)
    # Counts are shared out by the packets that arrived, not by time: the first slice is partly idle.
    totals = np.cumsum(arrived)
    asked_at = np.interp(counts[0], [row["time"] for row in rows], totals) if counts else []
    slices = []
    for row, count, so_far in list(zip(rows, arrived, totals, strict=True))[loaded[0] : loaded[-1] + 1]:
        seconds, lost = row["interval_s"], row.get("nic_drops", 0)
        found = {"t_s": row["time"] - began, "arrived_pps": count / seconds}
        is_counted = counts is not None and row["time"] <= counts[0][-1]
        if counts and is_counted:
            ends = (so_far - count, so_far)
            processed, dropped = (float(np.diff(np.interp(ends, asked_at, total))[0]) for total in counts[1:])
            found["processed_pps"], lost = processed / seconds, lost + dropped
        if count and (is_counted or attempt.job is None):
            found["loss_pct"] = min(100, 100 * lost / count)
        slices.append(
            {name: round(value, 2) for name, value in found.items()} | {n: row[n] for n in _SAMPLED if n in row}
        )
    return slices


def _counts(run: SensorRun, attempt: Attempt) -> tuple[list[float], list[float], list[float]] | None:
    """The times at which the workload was asked, and the packets that it had processed and dropped by then."""
    tally = run.sensor.effective.workload_at(run.setup.levels).tally(attempt.site)
    readings = [line.partition(" ") for line in attempt.texts.get("watch", "").splitlines()]
    readings = [reading for reading in readings if tally and re.search(tally.processed, reading[2])]
    if tally is None or len(readings) < 2:
        return None

    def totals(pattern: str) -> list[float]:
        return [sum(float(match[1]) for match in re.finditer(pattern, text)) if pattern else 0 for *_, text in readings]

    return [float(when) for when, *_ in readings], totals(tally.processed), totals(tally.dropped)
