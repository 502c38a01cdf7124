"""The error that is shown to users as a message, and the exit statuses."""

from enum import IntEnum


class FactorbenchError(ValueError):
    """Something the user can mend. The message gives the place, the cause and the mend."""


class Interrupted(KeyboardInterrupt):
    """A signal has asked a command to stop."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


def file_trouble(error: OSError) -> str:
    return (
        f"The control host could not use {error.filename or 'its results'}: {error.strerror}. "
        "Mend that; the same command then resumes the run."
    )


class Exit(IntEnum):
    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    INTERRUPTED = 130
