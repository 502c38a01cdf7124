"""The advice for a configuration file, as the least change to the user's own."""

import difflib
import re
from pathlib import PurePosixPath

from factorbench.text import printable
from factorbench.workloads.base import Workload

SUFFIX = ".diff"
_LIKE_A_SECRET = re.compile(
    r"(?i)passw|passphrase|secret|token|psk|credential|(api|access|private|auth)[-_]?key|requirepass|masterauth"
    r"|://[^/\s:]+:[^/\s]+@"
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def name_of(path: str) -> str:
    return PurePosixPath(path).name + SUFFIX


def unified(path: str, before: str, after: str) -> str:
    """For patch(1), and empty if they are the same. No line that looks like a secret is shown."""
    name = printable(PurePosixPath(path).name)
    for context in (3, 2, 1, 0):
        lines = list(difflib.unified_diff(_LINE.findall(before), _LINE.findall(after), name, name, n=context))
        if not any(line.startswith(" ") and _LIKE_A_SECRET.search(line) for line in lines):
            break
    if any(_LIKE_A_SECRET.search(line) for line in lines[2:]):
        return f"# There is no diff for {printable(path)}: a changed line looks like a secret.\n"
    ended = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return "".join([f"# For {printable(path)}\n", *ended]) if lines else ""


def of_workload(workload: Workload, path: str, text: str, interface: str) -> str:
    """Where the options cannot be put into that file, a comment that says why."""
    try:
        return unified(path, text, workload.config_with_options(text, interface))
    except ValueError as error:
        return f"# {printable(f'There is no diff for {path}: {error}')}. Put in the options of workload.yml by hand.\n"
