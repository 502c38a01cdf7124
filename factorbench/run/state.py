"""How far a sensor has got. Results never depend on this: a resumed run starts from the results folder alone."""

import functools
import pkgutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import PlainSerializer, PlainValidator, TypeAdapter, ValidationInfo

from factorbench.analysis.study import BASELINE_CODE, Level, Levels, Setup
from factorbench.device.agent import Lost
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.jobs import Fault, Job, Symptom, TrialFailed
from factorbench.run.journal import Journal
from factorbench.run.sensor import Sensor
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Site, Workload

Result = Mapping[str, float] | TrialFailed
"""A trial's metrics, or why it has none."""

_PACE_TRIALS = 20


@dataclass(frozen=True)
class Purpose:
    """What a set-up is made for. The loops are the same for the planner's trials, a rate search and a soak."""

    setup: Setup

    MAY_FALL_SHORT: ClassVar[bool] = False
    """A generator that does not reach its rate is then a finding, not a failure."""
    SHARES_A_START: ClassVar[bool] = True
    """Its trials all have the same workload, and more than one is likely."""
    BACKS_OFF: ClassVar[bool] = True
    """A failure that no level can cause is followed by a pause."""

    def most_trials(self, sensor: Sensor) -> int:
        return self.setup.trials

    def traffic(self, run: "SensorRun", planned: Traffic) -> Traffic | None:
        """The next trial's. None when no trial is needed after all."""
        return planned

    def workload(self, run: "SensorRun", planned: Workload) -> Workload:
        """The next trial's."""
        return planned

    def watch_every_s(self, sensor: Sensor) -> float | None:
        """How often to read the workload's counts while it runs."""
        return None

    def record(self, run: "SensorRun", result: Result) -> None:
        """Keep a trial's result, and call `run.end_setup` after the last."""
        raise NotImplementedError


def unplanned(levels: Levels) -> Setup:
    """A set-up outside the planner's rounds and `max_trials`."""
    return Setup(0, 0, "confirm", 1, BASELINE_CODE, levels, 1)


@functools.cache
def _adapter(kind: str) -> TypeAdapter[Purpose]:
    return TypeAdapter(pkgutil.resolve_name(kind))


def _purpose_as_json(purpose: Purpose) -> dict[str, Any]:
    kind = f"{type(purpose).__module__}:{type(purpose).__name__}"
    return {"kind": kind, **_adapter(kind).dump_python(purpose, mode="json")}


def _purpose_from_json(entry: Mapping[str, Any]) -> Purpose:
    return _adapter(entry["kind"]).validate_python(entry)


def _traffic_as_json(traffic: Traffic) -> dict[str, Any]:
    """A purpose changes only numbers, such as the rate and the length. The rest follows from the levels."""
    return {key: value for key, value in traffic if value is None or isinstance(value, int | float)}


def _traffic_from_json(numbers: Mapping[str, Any], info: ValidationInfo) -> Traffic:
    assert isinstance(info.context, Sensor)
    return info.context.effective.traffic_at(info.data["site"].levels).model_copy(update=numbers)


def _failure_as_json(failure: TrialFailed) -> tuple[str, ...]:
    return failure.fault, failure.reason, failure.symptom


def _failure_from_json(entry: list[str]) -> TrialFailed:
    return TrialFailed(Fault(entry[0]), entry[1], Symptom(entry[2]))


_AnyPurpose = Annotated[Purpose, PlainValidator(_purpose_from_json), PlainSerializer(_purpose_as_json)]
_AnyTraffic = Annotated[Traffic, PlainValidator(_traffic_from_json), PlainSerializer(_traffic_as_json)]
_Failure = Annotated[TrialFailed, PlainValidator(_failure_from_json), PlainSerializer(_failure_as_json)]


@dataclass
class Attempt:
    """The trial under way."""

    site: Site
    traffic: _AnyTraffic
    job: Job | None
    observer: Job | None = None
    counts: dict[str, float] = field(default_factory=dict)
    """The generator's and the router's. Once the workload has stopped, all the trial's metrics."""
    failure: _Failure | None = None
    is_last: bool = False
    """Its generator or router is gone, so the sensor is set aside after it."""
    texts: dict[str, str] = field(default_factory=dict)
    """What the `sampler`, the `workload` and the `watch` printed."""
    passes_sent: int = 0
    """Over the capture, in the earlier trials that its workload has served."""
    clock_ahead_s: float = 0
    """Of the sensor, against the control host. Read only where there is a meter."""


@dataclass(frozen=True)
class RunningOn:
    """A workload that has served a trial of this set-up, and waits for the next."""

    site: Site
    passes_sent: int


@dataclass
class Current:
    """The set-up on the device."""

    purpose: _AnyPurpose
    held: dict[str, Level]
    """Its levels, as the devices have them."""
    trials_made: int = 0
    tasks_read: int = 0
    """How many of the user's own settings have been applied and read back."""
    interface: str = ""
    boot_id: str = ""
    attempt: Attempt | None = None
    running_on: RunningOn | None = None


@dataclass
class Pace:
    """The clock of a sensor's trials."""

    trials_left: int = 0
    began: float = 0
    """When the present trial began, its set-up included."""
    ends: list[float] = field(default_factory=list)

    def timing(self) -> dict[str, object]:
        started = datetime.fromtimestamp(self.began, UTC).isoformat(timespec="milliseconds")
        return {"started": started, "wall_s": round(time.time() - self.began, 3)}

    def count_trial(self, closing_s: float) -> str:
        """Returns the time left. `closing_s` is for the last searches and the soak."""
        self.trials_left = max(0, self.trials_left - 1)
        self.ends = [*(self.ends or [self.began]), time.time()][-_PACE_TRIALS:]
        seconds = round(closing_s + self.trials_left * (self.ends[-1] - self.ends[0]) / (len(self.ends) - 1))
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


class Status(StrEnum):
    MEASURING = "measuring"
    LOST = "lost"
    """It stopped answering, and is to be waited for."""
    LAPSED = "lapsed"
    """One of its devices has put itself back, and must be taken again."""
    DONE = "done"
    SET_ASIDE = "set aside"
    GONE = "gone"
    """It was lost, and was set aside when it did not come back."""


@dataclass
class Progress:
    status: Status = Status.MEASURING
    reason: str = ""
    """Why it is lost, set aside or gone."""
    queue: list[_AnyPurpose] = field(default_factory=list)
    current: Current | None = None
    slots: int = 0
    """How many passes of the middle loop it was last given for this queue."""
    deal: int = 0
    """Which of its pool's deals the queue is from."""
    round: str = ""
    """As it was announced."""
    trials: int = 0
    pace: Pace = field(default_factory=Pace)
    wiring_checked: bool = False
    soak_tries: int = 0
    meter_folder: str = ""
    """Where its readings gather, on its host, while the meter is polled."""
    blameless_streak: int = 0
    pause_s: float = 0
    """To be waited before the next trial."""
    paused_s: float = 0
    """All the pauses of this streak."""
    heard: float = 0
    """When all its devices were last known to hold their leases."""
    originals: dict[Device, dict[str, str]] = field(default_factory=dict)
    """The device's record of what the user's tasks changed: JSON values, by device and `apply` file."""
    troubles: list[str] = field(default_factory=list)
    """What could not be put back."""

    @property
    def done(self) -> bool:
        return self.status is Status.DONE

    @property
    def set_aside(self) -> str | None:
        return self.reason if self.status in (Status.SET_ASIDE, Status.GONE) else None

    @property
    def is_out_of_reach(self) -> bool:
        return self.status in (Status.LOST, Status.GONE)

    @property
    def setups_left(self) -> int:
        return len(self.queue) + (self.current is not None)


@dataclass
class SensorRun:
    """One sensor's part of a run, as a step is handed it."""

    sensor: Sensor
    progress: Progress = field(default_factory=Progress)
    lines: list[str] = field(default_factory=list)
    heartbeat_file: Path | None = None
    """Changed at each heartbeat that all its devices answered."""

    @property
    def journal(self) -> Journal:
        return Journal(self.sensor, self.lines)

    @property
    def active(self) -> bool:
        return self.is_measuring or self.awaits_recovery

    @property
    def is_measuring(self) -> bool:
        return self.progress.status is Status.MEASURING

    @property
    def awaits_recovery(self) -> bool:
        return self.progress.status in (Status.LOST, Status.LAPSED)

    @property
    def was_silent(self) -> bool:
        """For long enough that a device's watchdog may have put it back."""
        heard = self.progress.heard
        if self.heartbeat_file and self.heartbeat_file.exists():
            heard = max(heard, self.heartbeat_file.stat().st_mtime)
        return time.time() - heard > self.sensor.experiment.recovery.restore_after

    @property
    def current(self) -> Current:
        assert self.progress.current
        return self.progress.current

    @property
    def setup(self) -> Setup:
        return self.current.purpose.setup

    @property
    def attempt(self) -> Attempt | None:
        return self.progress.current.attempt if self.progress.current else None

    def end_setup(self) -> None:
        self.progress.current = None

    def note_lapse(self) -> bool:
        """For a lease that is gone. False where no watchdog can have ended it: then someone has taken the device."""
        if not (self.was_silent or self.progress.status is Status.LAPSED):
            return False
        if self.active:
            self.progress.status = Status.LAPSED
        self.journal.note(
            f"After trial {self.progress.trials} a device heard nothing for recovery.restore_after, and put itself "
            "back. Any trial under way was not counted."
        )
        return True

    @contextmanager
    def aside_after_an_error(self, host: str) -> Iterator[None]:
        """For a step on `host`. The other sensors go on."""
        try:
            yield
        except (FactorbenchError, TrialFailed) as error:
            self.put_aside(error.args[-1])
        except Lost as error:
            self.put_aside(f"{host} cannot be reached: {error}")

    def put_aside(self, reason: str, status: Status = Status.SET_ASIDE) -> None:
        self.end_setup()
        self.progress.status, self.progress.reason = status, self.sensor.public(reason)
        if self.sensor.wiring.pool:
            self.journal.note(f"set aside: {reason}")
        else:
            self.journal.say(f"set aside: {reason}")
            self.journal.update_status(set_aside=self.progress.set_aside)
