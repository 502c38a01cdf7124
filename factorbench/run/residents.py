"""Processes on the control host that live as long as a run, and the calls made to them.

Ansible forks and connects anew for each host in each task, which costs more than a trial's own work. A resident is
forked once, from a task, and keeps that task's connections.
"""

import ctypes
import hashlib
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from factorbench.errors import FactorbenchError

CONDUCTOR = ""
"""Each other resident goes by its sensor's name."""
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Caller:
    """Whoever waits for a resident's step. It may be answered before the step is over."""

    def __init__(self, line: Connection) -> None:
        self._line = line
        self.step, self.arguments = line.recv()

    @property
    def is_answered(self) -> bool:
        return self._line.closed

    @property
    def is_urging(self) -> bool:
        return not self.is_answered and self._line.poll()

    def answer(self, value: object = None) -> None:
        """Only the first answer counts."""
        with suppress(OSError), self._line:
            self._line.send(value)


class Call:
    """A step that a resident has been asked for."""

    def __init__(self, folder: Path, name: str, step: str, **arguments: Any) -> None:
        self._has_urged = False
        with _unless_gone(), socket.socket(socket.AF_UNIX) as line, _address(folder, name) as address:
            line.connect(address)
            self._line = Connection(line.detach())
            self._line.send((step, arguments))

    def fileno(self) -> int:
        """Readable once there is an answer."""
        return self._line.fileno()

    def urge(self) -> None:
        """Tell the resident that others wait for it."""
        if not self._has_urged:
            self._has_urged = True
            with suppress(OSError):
                self._line.send(None)

    def answer(self) -> Any:
        with _unless_gone(), self._line:
            answer = self._line.recv()
        if isinstance(answer, BaseException):
            raise answer
        return answer


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise FactorbenchError(
            "A process of the run was ended, as happens when the control host runs out of memory."
        ) from None


@contextmanager
def _address(folder: Path, name: str) -> Iterator[str]:
    """By way of a descriptor, since a socket's path may have only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/factorbench-{hashlib.sha256(name.encode()).hexdigest()[:16]}.socket"
    finally:
        os.close(descriptor)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def start(folder: Path, name: str, serve: Callable[[Caller], None], keep: Callable[[], None]) -> None:
    """The resident serves one caller after another. `keep` runs beside it, and takes it along when it returns."""
    with socket.socket(socket.AF_UNIX) as door:
        with _address(folder, name) as address:
            Path(address).unlink(missing_ok=True)
            door.bind(address)
        door.listen()
        if os.fork():
            return
        try:
            keeper = os.getpid()
            if os.fork():
                door.close()
                keep()
            else:
                die_with_parent()
                while os.getppid() == keeper:
                    with suppress(EOFError):
                        serve(Caller(Connection(door.accept()[0].detach())))
        finally:
            os._exit(0)
