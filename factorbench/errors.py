"""The error that is shown to users as a message, and the exit statuses."""

from enum import IntEnum


class FactorbenchError(ValueError):
    """Something the user can mend. The message gives the place, the cause and the mend."""


class Exit(IntEnum):
    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    INTERRUPTED = 130
