"""A program to run on a device for one trial, what it left behind, and the ways a trial fails."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

PREPARE_ADVICE = "playbooks/prepare.yml installs it."
"""What to say of a missing program."""


class Fault(StrEnum):
    """What made a trial fail."""

    WORKLOAD = "workload"
    SETTING = "setting"
    SENSOR = "sensor"
    SAMPLER = "sampler"
    GENERATOR = "generator"
    DISK = "disk"

    @property
    def blameless(self) -> bool:
        """Whether the levels under trial cannot be the cause."""
        return self in (Fault.SAMPLER, Fault.GENERATOR, Fault.DISK)


class TrialFailed(Exception):
    def __init__(self, fault: Fault, reason: str) -> None:
        super().__init__(fault, reason)
        self.fault = fault
        self.reason = reason


@dataclass(frozen=True)
class Upload:
    """A file or folder of the control host that a device needs, copied once per run."""

    source: Path
    name: str
    """Its path under the device's `files` folder."""
    notes: tuple[str, ...] = ()
    """What the user should know about it, such as a conversion."""


@dataclass(frozen=True)
class Job:
    """No shell sees `argv`. The job runs in its own process group, which is ended with it."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = ""
    ready: str = ""
    """An extended regular expression. The job is ready once a line of its output matches it."""
    as_login_user: bool = False
    is_shell: bool = False
    """The user's command: a stop signals its whole group, and what it leaves running elsewhere is ended too."""
    write: Mapping[str, str] = field(default_factory=dict)
    """Small text files to write on the device first, by absolute path."""
    read: tuple[str, ...] = ()
    """Absolute paths of small files to bring back afterwards."""


@dataclass(frozen=True)
class Output:
    """Each text is the last 256 KiB of its stream or file."""

    status: int
    """The exit status; 128 + N after signal N."""
    stdout: str = ""
    stderr: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """The files of `Job.read`, by base name. A missing one is empty."""

    @property
    def last_words(self) -> str:
        """The end of what the program said, for a failed trial's reason."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return " / ".join(line.strip() for line in lines[-2:])[-300:] or "no output"
