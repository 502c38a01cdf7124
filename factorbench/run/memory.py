"""Carries each sensor from one step to the next, which another process may make."""

import fcntl
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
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
    display: Callable[[str], None]
    lines: list[str] = field(default_factory=list)
    """What has been said, and not yet shown."""

    def show_lines(self) -> None:
        if self.lines:
            self.display("\n".join(self.lines))
            self.lines.clear()

    def _file(self, name: str, part: str) -> Path:
        return self.folder / f"factorbench-{quote(name, safe='')}.{part}"

    @contextmanager
    def _locked(self, name: str, part: str, how: int = fcntl.LOCK_EX) -> Iterator[Any]:
        with self._file(name, part).open("r+b") as file:
            fcntl.flock(file, how)
            yield file

    def _write(self, name: str, part: str, value: object) -> None:
        with self._locked(name, part) as room:
            room.write(pickle.dumps(value))

    def _read(self, name: str, part: str) -> Any:
        with self._locked(name, part, fcntl.LOCK_SH) as room:
            return pickle.load(room)

    def add(self, run: SensorRun) -> None:
        for part, value in (("sensor", run.sensor), ("progress", run.progress)):
            # Room is taken now, so that devices can be put back when the disk is full.
            self._file(run.sensor.name, part).write_bytes(pickle.dumps(value).ljust(_ROOM_BYTES))
        for part in ("busy", "away"):
            self._file(run.sensor.name, part).touch()

    def peek(self, name: str) -> SensorRun:
        """As its last step left it. One that is away has a stand-in that does nothing."""
        progress = Progress(away=True) if self.is_away(name) else self._read(name, "progress")
        return SensorRun(self._read(name, "sensor"), progress, self.lines)

    @contextmanager
    def runs(self, names: Sequence[str]) -> Iterator[list[SensorRun]]:
        """Sensors to work on, once any step under way has ended. What they say is shown afterwards."""
        with ExitStack() as stack:
            stack.callback(self.show_lines)
            yield [stack.enter_context(self._run(name)) for name in names]

    @contextmanager
    def _run(self, name: str) -> Iterator[SensorRun]:
        if self.is_away(name):
            yield SensorRun(self._read(name, "sensor"), Progress(away=True), self.lines)
            return
        with self._locked(name, "busy"):
            sensor = self._read(name, "sensor")
            run = SensorRun(sensor, self._read(name, "progress"), self.lines)
            try:
                yield run
            finally:
                self._write(name, "progress", run.progress)
                if run.sensor is not sensor:
                    self._write(name, "sensor", run.sensor)

    @contextmanager
    def away(self, name: str) -> Iterator[None]:
        with self._locked(name, "away"):
            yield

    def is_away(self, name: str) -> bool:
        try:
            with self._locked(name, "away", fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True
