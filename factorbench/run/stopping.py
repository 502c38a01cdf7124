"""Ctrl-C, SIGTERM and SIGHUP stop the trials, and let the playbook go on to put the devices back.

Ansible itself would run no further task. The state lies in memory that the playbook shares with the workers it forks.
"""

import mmap
import os
import signal
import sys
import time
from contextlib import suppress
from types import FrameType
from typing import Any, TextIO

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
TICK_S = 0.1
"""How often a step that waits looks whether it is to stop."""
_ANSIBLES_STATUS_AFTER_CTRL_C = 99
_NOTICE = b"\nStopping: the devices are being put back. Ctrl-\\ leaves at once, and they then do that by themselves.\n"

_GUARDED, _SIGNAL = range(2)
_state = mmap.mmap(-1, 2)
_PLAYBOOK = os.getpid()


class Stopped(BaseException):
    """Not an Exception, which the SSH connection would catch and retry."""


class _Forgiving:
    """Output whose reader may have gone: the terminal that hung up, or the `tee` that Ctrl-C ended.

    An error from a write would end Ansible's thread for results, and the run would hang with its devices changed.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def catch_signals() -> None:
    """Outside `guard` and `unguard` they do what they did before. So does SIGHUP under nohup."""
    before = {number: signal.getsignal(number) for number in SIGNALS}
    told = False

    def on_signal(number: int, frame: FrameType | None) -> None:
        nonlocal told
        if not _state[_GUARDED]:
            signal.signal(number, before[signal.Signals(number)])
            signal.raise_signal(number)
            return
        # At the end of each play, Ansible sends SIGTERM to the workers that are still on their way out.
        if number == signal.SIGTERM and os.getpid() != _PLAYBOOK:
            return
        # Only the first counts: `timeout`, a closing terminal and an impatient user all send more than one.
        _state[_SIGNAL] = _state[_SIGNAL] or number
        if not told:
            told = True
            with suppress(OSError):
                os.write(2, _NOTICE)

    if os.getpid() == _PLAYBOOK and not isinstance(sys.stdout, _Forgiving):
        sys.stdout, sys.stderr = _Forgiving(sys.stdout), _Forgiving(sys.stderr)
    for number in SIGNALS:
        if before[number] != signal.SIG_IGN:
            signal.signal(number, on_signal)


def guard() -> None:
    """From here on a device may be changed."""
    _state[_GUARDED] = True


def unguard() -> None:
    """The devices are back. A run that is stopping stays guarded, so that it gets to say how they are."""
    _state[_GUARDED] = bool(_state[_SIGNAL])


def is_guarded() -> bool:
    return bool(_state[_GUARDED])


def check() -> None:
    if _state[_SIGNAL]:
        raise Stopped


def sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        check()
        time.sleep(TICK_S)


def exit_status() -> int:
    """0 unless a signal has come."""
    return status_after(_state[_SIGNAL]) if _state[_SIGNAL] else 0


def status_after(signal_number: int) -> int:
    return _ANSIBLES_STATUS_AFTER_CTRL_C if signal_number == signal.SIGINT else 128 + signal_number
