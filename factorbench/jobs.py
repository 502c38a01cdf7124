"""A program to run on a device for one trial, what it left behind, and the ways a trial fails."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from factorbench.fields import as_number

MAX_METRICS = 100
PREPARE_ADVICE = "playbooks/prepare.yml installs it."
"""What to say of a missing program."""

_USAGE = re.compile(r"usage\b.{0,20}:", re.IGNORECASE)
_BAD_OPTION = re.compile(r"(unrecogni[sz]ed|unknown|invalid|illegal) (option|argument)|: error: ", re.IGNORECASE)
_COMPLAINT = re.compile(r"(?i)^E: |error\b|fatal|fail(ed|ure)\b(?! packets)|denied|can(no|')t|unable|no such")


def is_older(printed: str, version: str) -> bool:
    """Whether what a program printed of its version is below `version`, such as "4.2". No, if it gave no number."""
    found = re.search(r"\d+(\.\d+)+", printed)
    return found is not None and [*map(int, found[0].split("."))] < [*map(int, version.split("."))]


class Fault(StrEnum):
    """What made a trial fail."""

    WORKLOAD = "workload"
    SETTING = "setting"
    SENSOR = "sensor"
    SAMPLER = "sampler"
    GENERATOR = "generator"
    DISK = "disk"
    INDEX = "index"

    @property
    def blameless(self) -> bool:
        """Whether the levels under trial cannot be the cause."""
        return self in (Fault.SAMPLER, Fault.GENERATOR, Fault.DISK, Fault.INDEX)


class Symptom(StrEnum):
    """How a trial failed, where the run acts on that. A reason is for people, and nothing decides by its words."""

    NO_LINK = "no_link"
    UNREACHABLE = "unreachable"
    """A program found no way to its peer."""
    OVERCOUNT = "overcount"
    """The generator claimed more packets than it sent."""
    NOT_READY = "not_ready"
    """The program was still starting when its time was up."""
    OUT_OF_MEMORY = "out_of_memory"
    KILLED = "killed"
    """By a SIGKILL that was not ours, as the kernel sends when memory runs out."""
    OTHER = "other"


# Programs word these in many ways.
_SYMPTOMS = {
    Symptom.OUT_OF_MEMORY: re.compile(
        r"(?i)out of memory|(cannot|unable to|failed to) alloc|alloc\w* (of .* )?failed|bad_alloc"
    ),
    Symptom.UNREACHABLE: re.compile(r"(?i)unable to connect|no route to host|network is unreachable"),
}


def symptom_in(words: str) -> Symptom:
    """Of what an outside program said as it failed."""
    return next((symptom for symptom, pattern in _SYMPTOMS.items() if pattern.search(words)), Symptom.OTHER)


class TrialFailed(Exception):
    def __init__(self, fault: Fault, reason: str, symptom: Symptom = Symptom.OTHER) -> None:
        super().__init__(fault, reason)
        self.fault = fault
        self.reason = reason
        self.symptom = symptom


@dataclass(frozen=True)
class Upload:
    """A file or folder of the control host that a device needs, copied once per run."""

    source: Path
    name: str
    """Its path under the device's `files` folder."""
    notes: tuple[str, ...] = ()
    """What the user should know about it, such as a conversion."""
    named_by_content: bool = False
    """Ports of one generator may then share one copy."""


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
        """What the program last complained of and its last line, for a failed trial's reason. Never its usage text."""
        lines = [line.strip() for line in (self.stderr.strip() or self.stdout).splitlines() if line.strip()]
        if usage := [number for number, line in enumerate(lines) if _USAGE.match(line)]:
            lines = [line for line in lines if _BAD_OPTION.search(line)][:1] or lines[: usage[-1]] or [lines[0]]
        complaints = [line for line in lines if _COMPLAINT.search(line)]
        shown = [complaints[-1], lines[-1]] if complaints and complaints[-1] not in lines[-2:] else lines[-2:]
        return " / ".join(line if len(line) <= 200 else f"{line[:140]}...{line[-57:]}" for line in shown) or "no output"


def json_metrics(output: Output, who: str, *, required: bool = True) -> dict[str, float]:
    """The finite numbers in the JSON object on the last line of output."""
    line = output.stdout.strip().rpartition("\n")[2]
    try:
        values = json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        if not required:
            return {}
        raise TrialFailed(Fault.WORKLOAD, f"the last line that {who} printed is not a JSON object: {line[:120]!r}")
    if len(values) > MAX_METRICS:
        raise TrialFailed(Fault.WORKLOAD, f"{who} printed {len(values)} metrics; the limit is {MAX_METRICS}")
    numbers = {name: as_number(value) for name, value in values.items()}
    return {name: float(n) for name, n in numbers.items() if isinstance(n, int | float) and math.isfinite(n)}
