"""A shell on a task's host, with a deadline on each call."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from factorbench.ansible_internals import Action
from factorbench.device.agent import Lost
from factorbench.device.owner import children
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
        if "paramiko" in self.action.transport:
            raise FactorbenchError("paramiko cannot pipe a script to a device. Use ansible_connection: ssh.")
        with self._within(seconds, as_root):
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
    def _within(self, seconds: float, as_root: bool) -> Iterator[None]:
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
            # A device's first call is never as root, so by now the login itself is known to work.
            mend = " This needs root: add --ask-become-pass." if as_root else ""
            raise FactorbenchError(f"{str(error).rstrip('.')}.{mend}") from None
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _end_children() -> None:
    for child in children(os.getpid()):
        with suppress(OSError):
            os.kill(child, signal.SIGKILL)
