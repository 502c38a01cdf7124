"""After a failure that no level can cause: pause, for longer each time, and at last set the sensor aside."""

import json

from factorbench.analysis.study import Levels
from factorbench.jobs import Symptom, TrialFailed
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

_FEWEST_TRIES = 5
_LONGEST_PAUSE_S = 60


def after_trial(run: SensorRun, levels: Levels, failure: TrialFailed | None) -> None:
    progress, wait = run.progress, run.sensor.experiment.recovery.wait
    if failure is None or not failure.fault.blameless:
        progress.blameless_streak, progress.paused_s = 0, 0
        return
    if _strikes_only(run, levels):
        return
    progress.blameless_streak += 1
    # A generator that has miscounted from its first trial on has a defect, which no pause mends.
    if failure.symptom is Symptom.OVERCOUNT and not has_result(run.sensor):
        wait = 0
    if progress.blameless_streak >= _FEWEST_TRIES and progress.paused_s >= wait:
        tries = progress.blameless_streak
        run.put_aside(f"{tries} trials in a row failed, whatever their levels: {failure.reason}")
        return
    progress.pause_s = min(2 ** (progress.blameless_streak - 1), _LONGEST_PAUSE_S, wait)
    progress.paused_s += progress.pause_s
    if progress.pause_s > 1:
        run.journal.say(f"pausing for {progress.pause_s:g} s, in case the cause passes")


def has_result(sensor: Sensor) -> bool:
    return any(row["status"] == "ok" for row in sensor.folder.trials_table.rows())


def _strikes_only(run: SensorRun, levels: Levels) -> bool:
    """No pause helps levels that fail every time while others pass, such as a rate beyond the generator."""
    rows, planned = run.sensor.folder.trials_table.rows(), json.dumps(dict(levels))
    own = [row["status"] for row in rows if row["planned"] == planned]
    return len(own) > 2 and "ok" not in own and has_result(run.sensor)
