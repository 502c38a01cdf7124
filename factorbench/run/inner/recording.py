"""Write down how a trial went, and tell the user."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from factorbench.analysis.recorded import LEADING_COLUMNS, TRAILING_COLUMNS
from factorbench.analysis.study import LARGEST_RESPONSE, as_text
from factorbench.device import owner
from factorbench.device.agent import Lost, Taken
from factorbench.errors import FactorbenchError
from factorbench.fields import suggestion
from factorbench.jobs import Fault, TrialFailed
from factorbench.results.durations import Durations, Overheads
from factorbench.results.files import write_text
from factorbench.run.inner import backoff
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, Result, SensorRun, Status

_MAX_NAME = 64


@contextmanager
def failing_the_trial(run: SensorRun, *, ends_setup: bool = False) -> Iterator[None]:
    """What goes wrong inside becomes a failed trial with its reason."""
    try:
        yield
    except Lost as error:
        reason = f"the sensor was lost: {error}"
        run.progress.status, run.progress.reason = Status.LOST, f"{reason}, under {_levels(run)}"
        record(run, TrialFailed(Fault.SENSOR, reason))
        run.end_setup()
    except Taken:
        if not run.note_lapse():
            raise
        run.end_setup()
    except TrialFailed as failure:
        record(run, failure)
        if ends_setup:
            run.end_setup()


def record(run: SensorRun, result: Result) -> None:
    """Hand a trial's result to its set-up's purpose."""
    sensor, progress, current = run.sensor, run.progress, run.current
    owner.renew_folder(sensor.folder.path.parents[1], sensor.lease.seconds)
    is_last = current.attempt is not None and current.attempt.is_last
    with sensor.writing():
        if sensor.wiring.pool and _is_overtaken(run):
            run.end_setup()
        else:
            current.purpose.record(run, result)
    current.attempt, progress.pace.began = None, time.time()
    failure = result if isinstance(result, TrialFailed) else None
    progress.heard = progress.heard if failure else time.time()
    if failure and is_last:
        run.put_aside(failure.reason)
    elif current.purpose.BACKS_OFF:
        backoff.after_trial(run, current.purpose.setup.levels, failure)
    if progress.status is Status.LAPSED:
        run.end_setup()


def _is_overtaken(run: SensorRun) -> bool:
    """Catch up with the pool's table. A board that fell behind may find that another has made its set-up meanwhile."""
    sensor, setup = run.sensor, run.setup
    rows = sensor.folder.trials_table.rows()
    run.progress.trials = len(rows)
    made = sum(row["setup"] == str(setup.number) and row["status"] == "ok" for row in rows)
    is_past = sensor.folder.verdict_file.exists() or any(int(row["round"]) > setup.round for row in rows)
    return setup.number > 0 and (is_past or made >= sensor.experiment.repeats)


class PlannedTrials(Purpose):
    """A set-up of the planner's, with a row of `trials.csv` for each trial."""

    def record(self, run: SensorRun, result: Result) -> None:
        if run.attempt and (samples := run.attempt.texts.get("sampler")):
            write_text(run.sensor.folder.samples_file(run.progress.trials + 1), samples)
        if run.attempt and (output := run.attempt.texts.get("workload")):
            _keep_output(run, output)
        record_trial(run, result)


def _keep_output(run: SensorRun, text: str) -> None:
    file = run.sensor.folder.path / "output" / f"{run.progress.trials + 1:05d}.txt"
    file.parent.mkdir(exist_ok=True)
    file.write_text(text, encoding="utf-8")


def status_of(sensor: Sensor, result: Result) -> dict[str, object]:
    if isinstance(result, TrialFailed):
        return {"status": "failed", "reason": sensor.public(result.reason)[:500]}
    return {"status": "ok", "reason": ""}


def columns_of(sensor: Sensor, metrics: Mapping[str, float]) -> dict[str, float]:
    """A command cannot overwrite the table's own columns with metrics of the same names."""
    taken = {*LEADING_COLUMNS, *TRAILING_COLUMNS, *(factor.name for factor in sensor.experiment.factors)}
    names = {name: sensor.public(name)[:_MAX_NAME] for name in metrics}
    return {names[name]: value for name, value in metrics.items() if names[name] and names[name] not in taken}


def with_response(run: SensorRun, metrics: dict[str, float]) -> Result:
    """Until a trial has had them, a missing response or limited metric is a mistake in the experiment."""
    response, limits = run.sensor.experiment.response, run.sensor.experiment.limits
    if response.per and response.per_value:
        metrics = {response.per: response.per_value} | metrics
    used = {"response.metric": response.metric, "response.per": response.per}
    for place, name in (used | {f"limits.{name}": name for name in limits if name != response.column}).items():
        if name is None or name in metrics:
            continue
        # A command that printed NaN or null under that name has spelt it right.
        is_printed = run.attempt and f'"{name}"' in run.attempt.texts.get("workload", "")
        # Said once by each board: if that trial's levels are the cause, the run could never get past them.
        doubted = f"names_doubted by {run.sensor.name}" if run.sensor.wiring.pool else "names_doubted"
        if not is_printed and not run.journal.status().get(doubted) and not backoff.has_result(run.sensor):
            run.journal.update_status(**{doubted: True})
            raise FactorbenchError(
                f"{place}: the first trial gave no number for '{name}'. {suggestion(name, metrics)} "
                "If the name is right, run again, and such trials count as failed."
            )
        if place.startswith("response"):
            return TrialFailed(Fault.WORKLOAD, f"the trial gave no number for '{name}'")
    if response.per and not metrics[response.per]:
        return TrialFailed(Fault.WORKLOAD, f"'{response.per}' is 0, and the response is divided by it")
    value = metrics[response.metric] / (metrics[response.per] if response.per else 1)
    if abs(value) > LARGEST_RESPONSE:
        return TrialFailed(Fault.WORKLOAD, f"{response.column} is {value:g}, too large to analyse. Use a larger unit")
    return metrics | ({response.column: value} if response.per else {})


def record_trial(run: SensorRun, result: Result) -> None:
    sensor, progress, setup = run.sensor, run.progress, run.setup
    response = sensor.experiment.response.column
    if not isinstance(result, TrialFailed):
        result = with_response(run, columns_of(sensor, result))
    metrics, fault = ({}, result.fault) if isinstance(result, TrialFailed) else (result, "")
    row = {"trial": progress.trials + 1, "round": setup.round, "block": setup.block, "code": setup.code}
    row |= {**status_of(sensor, result), **run.current.held, response: None, **metrics}
    row |= {"sensor": sensor.name} if sensor.wiring.pool else {}
    row |= {"setup": setup.number, "phase": setup.phase, "fault": fault, **progress.pace.timing()}
    if told := sensor.folder.trials_table.append(row | {"planned": json.dumps(dict(setup.levels))}):
        run.journal.say(told)

    progress.trials += 1
    found = f"failed: {row['reason']}" if fault else f"{response} {row[response]:.5g}"
    flags = "".join(f" ({flag})" for flag in ("throttled", "undervoltage") if row.get(flag))
    trial = f"round {setup.round}  trial {progress.trials}  {setup.code}  {_levels(run)}"
    closing_s = Durations.expected(sensor.effective, Overheads(load_s=metrics.get("load_s", 0))).closing_s
    run.journal.say(f"{trial}  {found}{flags}  {progress.pace.count_trial(closing_s)} left")
    run.current.trials_made += 1
    if run.current.trials_made == setup.trials:
        run.end_setup()


def _levels(run: SensorRun) -> str:
    return " ".join(f"{name}={as_text(level)}" for name, level in run.current.held.items())
