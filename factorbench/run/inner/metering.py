"""A meter outside the sensor. Its readings become columns of the trial's samples, and so cover what they cover."""

import csv
import io
import json
import math
import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import fmean

from factorbench import samples
from factorbench.device.agent import Lost, Reply, Request, Shell, ask_each
from factorbench.errors import FactorbenchError
from factorbench.fields import as_quantity, is_number
from factorbench.jobs import MAX_METRICS, Fault, Output, TrialFailed
from factorbench.run.inner import recording, trials
from factorbench.run.state import SensorRun

Reading = tuple[float, Mapping[str, float]]
"""A time on the sensor's clock, and what was read then."""

_FIRST_READING_S = 10
_LONGEST_GAP_S = 10
_AROUND_A_TRIAL_S = 300
"""For the user's further commands, and the tasks before and after the workload."""
_READINGS_PER_SLICE = 10
_OF_THE_BOARD = ("power_w", "cpu_power_w", "temp_c")
"""The sampler's columns that a meter may take over."""


def _interval_s(run: SensorRun) -> float:
    assert run.sensor.experiment.meter
    slice_s = run.current.purpose.watch_every_s(run.sensor) or 0
    return max(run.sensor.experiment.meter.interval, slice_s / _READINGS_PER_SLICE)


def _ask(run: SensorRun, shell: Shell, request: Request) -> Reply:
    """What goes wrong is left in the reply's `error`. A lost meter is not a lost sensor."""
    try:
        return ask_each(shell, [request], as_root=False, seconds=run.sensor.silence_s + _FIRST_READING_S)[0]
    except Lost as error:
        return Reply(error=f"its host was lost: {error}")


def start(run: SensorRun, shell: Shell) -> None:
    sensor, experiment = run.sensor, run.sensor.experiment
    if experiment.meter is None:
        return
    if (traffic := run.current.purpose.traffic(run, sensor.effective.traffic_at(run.setup.levels))) is None:
        return
    cooling_s = 0 if experiment.cool_down_c is None else experiment.recovery.wait
    trial_s = trials.deadline_s(sensor, sensor.effective.workload_at(run.setup.levels), traffic)
    deadline_s = math.ceil(cooling_s + trial_s + _AROUND_A_TRIAL_S + sensor.turn.held_up_s)
    reply = _ask(run, shell, Request().add("start_meter", deadline_s, f"{_interval_s(run):.3f}", experiment.meter.run))
    run.progress.meter_folder = reply.get("folder", "")
    if "error" in reply:
        recording.record(run, TrialFailed(Fault.SAMPLER, f"the meter: {reply['error']}"))
        run.end_setup()


def end(run: SensorRun, shell: Shell) -> Reply | None:
    """End the polling, if there is any."""
    folder, run.progress.meter_folder = run.progress.meter_folder, ""
    return _ask(run, shell, Request().add("end_meter", folder)) if folder else None


def finish(run: SensorRun, shell: Shell) -> None:
    """End the polling, and record the trial that has waited for its readings."""
    if run.attempt:
        with recording.failing_the_trial(run):
            recording.record(run, run.attempt.counts | _metrics(run, shell))
    end(run, shell)


def _metrics(run: SensorRun, shell: Shell) -> dict[str, float]:
    """For a trial that has stopped: what its readings add or change. Raises `TrialFailed`."""
    reply, ended, attempt = end(run, shell), time.time(), run.attempt
    if reply is None or attempt is None:
        return {}
    output = reply.output("meter")
    try:
        if "error" in reply:
            raise FactorbenchError(reply["error"])
        readings = readings_in(output.stdout, ended + attempt.clock_ahead_s - float(reply["time"]))
        if not readings:
            said = Output(0, output.stdout.strip().rpartition("\n")[2].partition(" ")[2], output.stderr).last_words
            raise FactorbenchError(f"it printed neither a number nor a JSON object of numbers: {said}")
        table, columns = merged(attempt.texts["sampler"], readings, _LONGEST_GAP_S + _interval_s(run))
        has_traffic = run.sensor.experiment.has_traffic
        before, after = (samples.summarise(text, has_traffic, columns) for text in (attempt.texts["sampler"], table))
    except FactorbenchError as error:
        raise TrialFailed(Fault.SAMPLER, f"the meter: {error}") from None
    attempt.texts["sampler"] = table
    return {name: value for name, value in after.items() if before.get(name) != value}


def readings_in(log: str, shift_s: float) -> list[Reading]:
    """Each line of the log starts with a time. One that then holds no number is passed over."""
    readings: list[Reading] = []
    for line in log.splitlines():
        when, _, text = line.partition(" ")
        with suppress(ValueError, RecursionError):
            read = json.loads(text, parse_int=float) if text.startswith("{") else {"power_w": text}
            values = {name: as_quantity(value) for name, value in list(read.items())[:MAX_METRICS]}
            if numbers := {name: float(n) for name, n in values.items() if is_number(n) and math.isfinite(n)}:
                readings.append((float(when) + shift_s, numbers))
    return sorted(readings, key=lambda reading: reading[0])


def merged(sampled: str, readings: Sequence[Reading], longest_gap_s: float) -> tuple[str, list[str]]:
    """The sampler's CSV with a column for each thing read, and those columns.

    A row gets the mean of the readings in it, or else the nearest. Those from before or after the samples were taken
    with the workload at rest, and are not used.
    """
    rows = [row for row in csv.DictReader(sampled.splitlines()) if None not in (*row, *row.values())]
    if not (rows and all(row.get("time") for row in rows)):
        raise FactorbenchError("the sampler gives no 'time' to match its readings with. Add that column")
    spans = [(float(row["time"]) - float(row["interval_s"]), float(row["time"])) for row in rows]
    began, ended = spans[0][0], spans[-1][1]
    inside = [reading for reading in readings if began <= reading[0] <= ended]
    if not inside:
        raise FactorbenchError(f"no reading fell within the trial's {ended - began:.1f} s. Lengthen the trial")
    if (gap := max(b - a for a, b in pairwise([began, *(when for when, _ in inside), ended]))) > longest_gap_s:
        raise FactorbenchError(f"it gave no reading for {gap:.0f} s")
    taken, columns = rows[0].keys() - _OF_THE_BOARD, []
    for name in dict.fromkeys(name for _, read in inside for name in read):
        times, values = zip(*((when, read[name]) for when, read in inside if name in read), strict=True)
        columns.append(f"own_{name}" if name in taken else name)
        for row, (start, end) in zip(rows, spans, strict=True):
            first, last = bisect_left(times, start), bisect_left(times, end)
            neighbours = range(max(first - 1, 0), min(first + 1, len(times)))
            _, nearest = min((abs(times[index] - (start + end) / 2), values[index]) for index in neighbours)
            row[columns[-1]] = f"{fmean(values[first:last] or [nearest]):.6g}"
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue(), columns
