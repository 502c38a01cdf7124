"""A shell on a task's host, with a deadline on each call."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import Popen

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from factorbench.ansible_internals import Action
from factorbench.device.agent import Lost
from factorbench.device.line import COMMAND, Line
from factorbench.errors import FactorbenchError
from factorbench.jobs import Output
from factorbench.run.stopping import TICK_S, Stopped


class _Late(BaseException):
    """Not an Exception, which the SSH connection would catch and retry."""


@dataclass
class Connection:
    """A `Shell`. A lost host is an exception to handle here: `rescue` would not catch it."""

    action: Action
    tick: Callable[[], None] = lambda: None
    """Called every so often while a call waits."""

    def __call__(self, command: str, stdin: bytes, *, as_root: bool, seconds: float) -> Output:
        with self._alone():
            return self.call(command, stdin, as_root=as_root, seconds=seconds)

    def call(self, command: str, stdin: bytes, *, as_root: bool, seconds: float) -> Output:
        """A `Shell` that leaves the connection to whoever else uses it."""
        with self._within(seconds):
            return Output(*self.action.execute(command, stdin, as_root))

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self.tick()
        try:
            yield
        except Lost as error:
            # The shared connection is as stuck as this call was.
            if isinstance(error.__context__, _Late) and not self.action.is_local:
                with suppress(AnsibleError):
                    self.action.reset_connection()
            self.tick()
            raise
        # A signal that reached every process has also cut this call short.
        self.tick()

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        deadline = time.monotonic() + seconds

        def on_alarm(*_: object) -> None:
            if time.monotonic() > deadline:
                raise _Late
            self.tick()
            signal.setitimer(signal.ITIMER_REAL, TICK_S)

        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, TICK_S)
        try:
            yield
        except Stopped:
            _end_children()
            raise
        except _Late:
            _end_children()
            raise Lost(f"no answer within {seconds:.0f} s") from None
        except AnsibleConnectionFailure as error:
            cause = str(error).strip().splitlines()[-1].rpartition("over ssh:")[2].strip()
            raise Lost(cause or "the SSH connection broke") from None
        except AnsibleError as error:
            raise FactorbenchError(f"{error}. This needs root: add --ask-become-pass.") from None
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


@dataclass
class LastingConnection(Connection):
    """For a resident, whose end hangs up its lines."""

    _lines: dict[bool, Line] = field(default_factory=dict)
    """By use of root."""

    def tell(self, requests: str, *, as_root: bool, seconds: float) -> Output | None:
        def keep(process: "Popen[bytes]") -> bool:
            if Line.greets(process):
                self._lines[as_root] = Line(process)
            return as_root in self._lines

        if not self.action.can_hand_over:
            return None
        if not all(line.is_usable for line in self._lines.values()):
            self._hang_up()
        with self._alone():
            try:
                with self._within(seconds):
                    if as_root not in self._lines and (refusal := self.action.hand_over(COMMAND, as_root, keep)):
                        return Output(*refusal)
                    return self._lines[as_root].tell(requests)
            except BaseException:
                # A late answer would pass for the next one, and a reboot may have left the other line open at this end.
                self._hang_up()
                raise

    def _hang_up(self) -> None:
        while self._lines:
            self._lines.popitem()[1].close()


def _end_children() -> None:
    for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        with suppress(OSError):
            os.kill(int(child), signal.SIGKILL)
