"""The outside programs that build a lab."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from factorbench.errors import FactorbenchError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def find(program: str) -> str | None:
    return shutil.which(program, path=SYSTEM_PATH)


def require_root(action: str) -> None:
    if os.geteuid() != 0:
        raise FactorbenchError(
            f"lab {action}: needs root, because the lab is made of network namespaces and cgroups. Run it with sudo."
        )


def require(packages: Mapping[str, str]) -> None:
    """Stop unless every program is installed. `packages` maps programs to their Debian packages."""
    missing = [program for program in packages if not find(program)]
    if missing:
        needed = " ".join(sorted({packages[program] for program in missing}))
        raise FactorbenchError(f"lab up: {', '.join(missing)} not found. Install with: apt-get install {needed}")


def run(*command: str | Path, stdin: str = "") -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, env={**os.environ, "PATH": SYSTEM_PATH})
    if done.returncode:
        cause = "\n".join(done.stderr.strip().splitlines()[-10:]) or f"exit status {done.returncode}"
        raise FactorbenchError(f"lab: `{shlex.join(words)}` failed: {cause}")
    return done.stdout
