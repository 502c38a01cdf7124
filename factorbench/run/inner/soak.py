"""The soak: the advice under its load for a long time, after the confirmation and outside `max_trials`."""

import csv
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

import numpy as np

from factorbench import samples
from factorbench.analysis.soak import LOSS_POINTS, Cause, GaveWay, Promise, Slice, judge
from factorbench.analysis.study import Levels, Limit, Setup, Trial
from factorbench.jobs import Fault, TrialFailed
from factorbench.results.store import write_json
from factorbench.run.inner.recording import with_response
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
_LEVEL = re.compile(r"_(pct|pps|mbps|rps|mean|max|min|ms|us)$|_per_|latency|^throttled$")
"""A metric that does not grow with a trial's length."""
_GROWN = 1.5
_LOSS_FREE_POINTS = 0.1
_WHOLE = 0.9


def promise_of(sensor: Sensor, levels: Levels, score: float, trials: Sequence[Trial]) -> Promise:
    """By the response or, where that grows with a trial's length, by the sustained loss."""
    experiment = sensor.experiment
    response = experiment.response
    if experiment.each_trial_is_a_search:
        return Promise("sustained_loss_pct", "minimize", experiment.search_options.loss_pct, (), _LOSS_FREE_POINTS)
    made = [trial.metrics for trial in trials if trial.response is not None and trial.levels == levels]
    losses = [metrics["sustained_loss_pct"] for metrics in made if "sustained_loss_pct" in metrics]
    if losses and not _LEVEL.search(response.column):
        return Promise("sustained_loss_pct", "minimize", fmean(losses), losses, LOSS_POINTS)
    least = LOSS_POINTS * response.column.endswith(("loss_pct", "lost_pct"))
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

    IS_LONG = True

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
        score, column = result[self.promise.metric], self.promise.metric
        if not has_traffic:
            t_s = round((slices[-1]["t_s"] if slices else 0) + time.time() - run.progress.pace.began, 2)
            sampled = {name: result[metric] for name, metric in _SAMPLED.items() if metric in result}
            slices.append({"t_s": t_s, **sampled, column: score})
            table.append(slices[-1])
            if t_s < self.seconds:
                return
            score = fmean(each[column] for each in slices)
        elif doubt := self._doubt(run, result):
            self._end(run, reason=doubt)
            return
        gave_way = judge(
            self.promise, score, slices, "loss_pct" if has_traffic and column.endswith("loss_pct") else column
        )
        gave_way = gave_way or _lost_alerts(run.sensor, result) or _broken_limit(run.sensor, result)
        self._end(run, score=score, held=gave_way is None, gave_way=gave_way and asdict(gave_way))

    def _doubt(self, run: SensorRun, metrics: Mapping[str, float]) -> str:
        """Why the soak cannot be set against the short trials, if it cannot."""
        assert run.attempt
        counted = metrics.get("sent", 0) / (metrics.get("offered_pps") or math.inf)
        lasted = min(counted or math.inf, samples.length_s(run.attempt.texts["sampler"]))
        if lasted < _WHOLE * self.seconds:
            return f"its traffic ended after {lasted:.0f} s. A command must run for FACTORBENCH_SECONDS"
        name, promised = self.promise.metric, self.promise.score
        if not _LEVEL.search(name) and 0 < _GROWN * promised < metrics[name]:
            return (
                f"{name} was {metrics[name]:.4g} against {promised:.4g}, but may be a total that grows with the "
                "length. Judge by a rate or a level, named like errors_per_s or delay_ms"
            )
        return ""

    def _failed(self, run: SensorRun, failure: TrialFailed, slices: Sequence[Slice]) -> None:
        reason, texts = run.sensor.public(failure.reason), run.attempt.texts if run.attempt else {}
        cause: Cause = "memory" if "signal 9" in reason else "unknown"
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
        promised = {"seconds": self.seconds, "metric": self.promise.metric, "promised": self.promise.score}
        soak = promised | {"score": None, "held": None, "gave_way": None} | ({"pps": self.pps} if self.pps else {})
        write_json(run.sensor.folder.verdict_file, {**self.verdict, "sustained": soak | found})
        ending = {True: "held", False: "gave way", None: f"cannot tell: {found.get('reason')}"}
        run.journal.say(f"soak  {ending[found.get('held')]}")  # type: ignore[index]
        run.end_setup()


def planned(run: SensorRun, setup: Setup, promise: Promise, pps: float | None, verdict: Mapping[str, object]) -> Soak:
    seconds = run.sensor.experiment.soak
    assert seconds
    if run.progress.round != (line := f"soak: the advice for {seconds:g} s"):
        run.progress.round = line
        run.journal.say(line)
        run.sensor.folder.soak_table.clear()
    return Soak(setup, seconds, promise, pps, verdict)


def _lost_alerts(sensor: Sensor, metrics: Mapping[str, float]) -> GaveWay | None:
    """A search counts them as loss, and so must the soak of its answer."""
    experiment, lost = sensor.experiment, metrics.get("alerts_lost_pct", 0)
    if experiment.each_trial_is_a_search and lost > experiment.search_options.loss_pct + _LOSS_FREE_POINTS:
        return GaveWay(None, "backlog", f"{lost:.3g}% of its alerts did not reach the index.")
    return None


def _broken_limit(sensor: Sensor, metrics: Mapping[str, float]) -> GaveWay | None:
    """Only limits on levels and rates: a long run's totals are bound to pass those of a short one."""
    causes: dict[str, Cause] = {"temp_": "heat", "throttled": "heat", "mem_": "memory", "_rss_": "memory"}
    for name, bounds in sensor.experiment.limits.items():
        cause = next((cause for part, cause in causes.items() if part in name), None)
        comparable = cause or _LEVEL.search(name) or not sensor.experiment.has_traffic
        if name in metrics and comparable and (breach := Limit(name, bounds.min, bounds.max).breach([metrics[name]])):
            return GaveWay(None, cause or "unknown", f"It broke a limit: {breach}.")
    return None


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
