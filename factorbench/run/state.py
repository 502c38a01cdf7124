"""How far a sensor has got. Results never depend on this: a resumed run starts from the results folder alone."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar

from factorbench.analysis.study import Level, Setup
from factorbench.device.agent import Lost
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.jobs import Job, TrialFailed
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
    IS_LONG: ClassVar[bool] = False
    """It is a soak, which all sensors make together."""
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


@dataclass
class Attempt:
    """The trial under way."""

    traffic: Traffic
    site: Site
    job: Job | None
    observer: Job | None = None
    start_at: float = 0
    """When all generators are to start, on the control host's monotonic clock."""
    sending: Job | None = None
    counts: dict[str, float] = field(default_factory=dict)
    failure: TrialFailed | None = None
    is_last: bool = False
    """Its generator or router is gone, so the sensor is set aside after it."""
    texts: dict[str, str] = field(default_factory=dict)
    """What the `sampler`, the `workload` and the `watch` printed."""
    clock_ahead_s: float = 0
    """Of the sensor, against the control host. Read only where there is a meter."""


@dataclass
class Current:
    """The set-up on the device."""

    purpose: Purpose
    held: dict[str, Level]
    """Its levels, as the devices have them."""
    trials_made: int = 0
    tasks_read: int = 0
    """How many of the user's own settings have been applied and read back."""
    interface: str = ""
    boot_id: str = ""
    attempt: Attempt | None = None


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

    def count_trial(self) -> str:
        """Returns the time left."""
        self.trials_left = max(0, self.trials_left - 1)
        self.ends = [*(self.ends or [self.began]), time.time()][-_PACE_TRIALS:]
        seconds = round(self.trials_left * (self.ends[-1] - self.ends[0]) / (len(self.ends) - 1))
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


@dataclass
class Progress:
    queue: list[Purpose | None] = field(default_factory=list)
    """None is a slot that a sensor of a pool sits out."""
    current: Current | None = None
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
    lapsed: bool = False
    """One of them has put itself back, and must be taken again."""
    longest_s: dict[str, float] = field(default_factory=dict)
    """What each step has taken at most."""
    aside: bool = False
    """This step goes on in the background, and the other sensors without it."""
    away: bool = False
    """This is the stand-in for such a sensor."""
    lost: str | None = None
    needs_power: bool = False
    set_aside: str | None = None
    done: bool = False
    originals: dict[tuple[Device, str], str] = field(default_factory=dict)
    """The device's record of what the user's tasks changed: JSON values, by device and `apply` file."""
    troubles: list[str] = field(default_factory=list)
    """What could not be put back."""

    @property
    def is_active(self) -> bool:
        return not (self.set_aside or self.done or self.away)


@dataclass
class SensorRun:
    """One sensor's part of a run, as a step is handed it."""

    sensor: Sensor
    progress: Progress = field(default_factory=Progress)
    lines: list[str] = field(default_factory=list)

    @property
    def journal(self) -> Journal:
        return Journal(self.sensor, self.lines)

    @property
    def active(self) -> bool:
        return self.progress.is_active

    @property
    def awaits_recovery(self) -> bool:
        return bool(self.progress.lost or self.progress.lapsed) and self.active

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
        if time.time() - self.progress.heard > self.sensor.experiment.recovery.restore_after:
            self.progress.lapsed = True
            self.journal.note(
                f"After trial {self.progress.trials} a device heard nothing for recovery.restore_after, and put itself "
                "back. Any trial under way was not counted."
            )
        return self.progress.lapsed

    @contextmanager
    def aside_after_an_error(self, host: str) -> Iterator[None]:
        """For a step on `host`. The other sensors go on."""
        try:
            yield
        except (FactorbenchError, TrialFailed) as error:
            self.put_aside(error.args[-1])
        except Lost as error:
            self.put_aside(f"{host} cannot be reached: {error}")

    def put_aside(self, reason: str) -> None:
        self.end_setup()
        self.progress.set_aside, self.progress.lost = self.sensor.public(reason), None
        if self.sensor.wiring.pool:
            self.journal.note(f"set aside: {reason}")
        else:
            self.journal.say(f"set aside: {reason}")
            self.journal.update_status(set_aside=self.progress.set_aside)
