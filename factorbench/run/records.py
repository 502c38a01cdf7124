"""Carries each sensor from one task to the next, since Ansible runs every task in a new process.

A record is JSON in Ansible's temporary folder. It holds the experiment with its secrets, so it is encrypted, with a key
that exists only in the playbook's memory. What a killed run leaves there cannot be read.
"""

import fcntl
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from cryptography.fernet import Fernet
from pydantic import TypeAdapter

from factorbench.run.sensor import Sensor
from factorbench.run.state import Progress, SensorRun

# The playbook imports this module before it forks, so its workers share the key.
_CIPHER = Fernet(Fernet.generate_key())
_SENSOR, _PROGRESS = TypeAdapter(Sensor), TypeAdapter(Progress)
_ROOM_BYTES = 2**18


def as_json(run: SensorRun) -> str:
    sensor, progress = _SENSOR.dump_python(run.sensor, mode="json"), _PROGRESS.dump_python(run.progress, mode="json")
    return json.dumps({"sensor": sensor, "progress": progress})


def from_json(text: str) -> tuple[Sensor, Progress]:
    record = json.loads(text)
    sensor = _SENSOR.validate_python(record["sensor"])
    return sensor, _PROGRESS.validate_python(record["progress"], context=sensor)


@dataclass(frozen=True)
class Records:
    folder: Path
    display: Callable[[str], None]
    lines: list[str] = field(default_factory=list)
    """What has been said, and not yet shown."""

    def show_lines(self) -> None:
        if self.lines:
            self.display("\n".join(self.lines))
            self.lines.clear()

    def file(self, name: str, kind: str) -> Path:
        """For a sensor, a pool or a port, whose name may hold anything."""
        return self.folder / f"factorbench-{sha256(name.encode()).hexdigest()[:16]}.{kind}"

    @contextmanager
    def locked(self, name: str, kind: str, how: int = fcntl.LOCK_EX) -> Iterator[BinaryIO]:
        path = self.file(name, kind)
        path.touch()
        with path.open("r+b") as file:
            fcntl.flock(file, how)
            yield file

    def add(self, run: SensorRun) -> None:
        # Room is taken now, so that devices can be put back when the disk is full.
        self.file(run.sensor.name, "record").write_bytes(bytes(_ROOM_BYTES))
        self.file(run.sensor.name, "heartbeat").unlink(missing_ok=True)
        self._write(run)

    def _write(self, run: SensorRun) -> None:
        with self.locked(run.sensor.name, "record") as file:
            file.write(_CIPHER.encrypt(as_json(run).encode()) + b"\n")

    def peek(self, name: str) -> SensorRun:
        """As its last task left it. Changes are not kept."""
        with self.locked(name, "record", fcntl.LOCK_SH) as file:
            sealed = file.readline().rstrip()
        sensor, progress = from_json(_CIPHER.decrypt(sealed).decode())
        return SensorRun(sensor, progress, self.lines, self.file(name, "heartbeat"))

    @contextmanager
    def run(self, name: str) -> Iterator[SensorRun]:
        """A sensor to work on. Its changes are kept, and what it says is shown afterwards."""
        with self.locked(name, "task"):
            run = self.peek(name)
            try:
                yield run
            finally:
                self.show_lines()
                self._write(run)

    @contextmanager
    def runs(self, names: Sequence[str]) -> Iterator[list[SensorRun]]:
        with ExitStack() as stack:
            yield [stack.enter_context(self.run(name)) for name in names]

    def is_in_a_task(self, name: str) -> bool:
        try:
            with self.locked(name, "task", fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True
