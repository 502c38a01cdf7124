"""Carries each sensor from one task to the next. Ansible runs every task in a new process."""

import fcntl
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from factorbench.run.state import Progress, SensorRun

_ROOM_BYTES = 2**18


@dataclass(frozen=True)
class Memory:
    """Beside its state, a sensor has two files that are locked: `busy` by its step, and `away` by one that has stepped
    aside."""

    folder: Path
    """Ansible's private temporary folder."""

    def _file(self, name: str, part: str) -> Path:
        return self.folder / f"factorbench-{quote(name, safe='')}.{part}"

    def _write(self, name: str, part: str, value: object) -> None:
        """Written over room that was taken at the start, so that devices can be put back when the disk is full."""
        file = self._file(name, part)
        if not file.exists():
            file.write_bytes(bytes(_ROOM_BYTES))
        with file.open("r+b") as room:
            fcntl.flock(room, fcntl.LOCK_EX)
            room.write(pickle.dumps(value))

    def _read(self, name: str, part: str) -> Any:
        with self._file(name, part).open("rb") as room:
            fcntl.flock(room, fcntl.LOCK_SH)
            return pickle.load(room)

    def _is_locked(self, name: str, part: str) -> bool:
        with self._file(name, part).open("rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def add(self, run: SensorRun) -> None:
        self._write(run.sensor.name, "sensor", run.sensor)
        self._write(run.sensor.name, "progress", run.progress)
        for part in ("busy", "away"):
            self._file(run.sensor.name, part).touch()

    def peek(self, name: str) -> SensorRun:
        """As its last step left it."""
        return SensorRun(self._read(name, "sensor"), self._read(name, "progress"))

    @contextmanager
    def runs(self, names: Sequence[str], lines: list[str]) -> Iterator[list[SensorRun]]:
        """Sensors to work on. What they say is added to `lines`. One that is away has a stand-in that does nothing."""
        worker, runs = os.getpid(), []
        for name in names:
            progress = Progress(away=True) if self.is_away(name) else self._read(name, "progress")
            runs.append(SensorRun(self._read(name, "sensor"), progress, lines))
        before = [(run.sensor, pickle.dumps(run.progress)) for run in runs]
        try:
            yield runs
        finally:
            for (sensor, pickled), run in zip(before, runs, strict=True):
                if not run.progress.away and os.getpid() == worker:
                    # The file's time tells when the sensor last got on.
                    if pickle.dumps(run.progress) != pickled:
                        self._write(sensor.name, "progress", run.progress)
                    if run.sensor is not sensor:
                        self._write(sensor.name, "sensor", run.sensor)

    @contextmanager
    def busy(self, name: str) -> Iterator[None]:
        with self._file(name, "busy").open("rb") as lock:
            # A stand-in's step need not wait for the one in the background.
            if not self.is_away(name):
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def is_away(self, name: str) -> bool:
        return self._is_locked(name, "away")

    def is_waiting(self, name: str) -> bool:
        """Whether it has more to do, and no step under way."""
        return not self._is_locked(name, "busy") and self._read(name, "progress").is_active

    def send_away(self, name: str) -> int:
        """It is away until this process ends. Returns the descriptor of that lock."""
        lock = os.open(self._file(name, "away"), os.O_RDWR | os.O_TRUNC)
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock

    def miss_plan(self, name: str) -> None:
        """Note that a round was planned while it was away. A file's length takes no room."""
        os.truncate(self._file(name, "away"), 1)
        self._file(name, "away").touch()

    def missed_plan(self, name: str) -> bool:
        return self._file(name, "away").stat().st_size > 0

    def went_on_without(self, name: str, other: str) -> bool:
        """Whether `other` has made a step since `name` went away or last missed a plan, and has more to do."""
        has_stepped = self._file(other, "progress").stat().st_mtime_ns > self._file(name, "away").stat().st_mtime_ns
        return has_stepped and not self.is_away(other) and self._read(other, "progress").is_active
