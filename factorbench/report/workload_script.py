"""`workload.sh`, which runs the workload as it was measured, and the copies of the files that it needs."""

import shlex
import shutil
from pathlib import Path

from factorbench.analysis.study import Levels
from factorbench.experiment.secrets import MASK
from factorbench.experiment.withheld import holds_mask
from factorbench.jobs import Upload
from factorbench.text import printable
from factorbench.workloads.base import Site, Workload

FILES = "files"
_MOST_BYTES = 256 * 2**20
_STATE = "/var/lib/factorbench"
# They stand for two folders that are known only when the script runs, and pass through YAML and paths unchanged.
_FOLDERS = {"/factorbench-stand-in-files": '"$files"', "/factorbench-stand-in-output": '"$output"'}


def script(workload: Workload, interface: str, levels: Levels) -> str:
    """Without its first line. Empty for a workload that runs nothing."""
    files, output = _FOLDERS
    job = workload.pinned_job(Site(interface, _STATE, ".", ".", levels))
    if job is None:
        return ""
    if not (workload.uploads() or job.write or job.env or job.cwd):
        return f"# It writes in the current folder.\nexec {shlex.join(job.argv)}\n"
    job = workload.pinned_job(Site(interface, _STATE, files, output, levels))
    assert job
    lines = [
        "# It writes in a new folder under the current one.",
        *["# Fill in each template and secret below first: results do not keep their values."]
        * any(mark in word for word in (*job.argv, *job.write.values()) for mark in ("{{", "{%", MASK)),
        "set -e",
        'files=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd)' + f"/{FILES}" * bool(workload.uploads()),
        *map(_check, workload.uploads()),
        'output=$(mktemp -d "$PWD/output.XXXXXX")',
        *(f"printf %s {_quoted(text)} >{_quoted(path)}" for path, text in job.write.items()),
        *(_export(name, value) for name, value in job.env.items()),
        *([f"cd {_quoted(job.cwd)}"] if job.cwd else []),
        f"exec {' '.join(map(_quoted, job.argv))}",
    ]
    return "\n".join(lines) + "\n"


def _export(name: str, value: str) -> str:
    if holds_mask(value):
        return f': "${{{name}:?it is a secret, which results do not keep. Export it first.}}"'
    return f"export {name}={_quoted(value)}"


def _quoted(text: str) -> str:
    for stand_in, variable in _FOLDERS.items():
        if stand_in in text:
            return variable.join(_quoted(part) if part else "" for part in text.split(stand_in))
    return shlex.quote(text)


def _check(upload: Upload) -> str:
    mend = shlex.quote(printable(f"{FILES}/{upload.name} is missing. Copy {upload.source} there."))
    return f"[ -e \"$files\"/{shlex.quote(upload.name)} ] || {{ printf '%s\\n' {mend} >&2; exit 1; }}"


def copy_files(workload: Workload, folder: Path) -> None:
    """Once, since the user's files may change after the run. One that is very large is left to the user."""
    for upload in workload.uploads():
        source, copy = upload.source, folder / FILES / upload.name
        parts = [part for part in source.rglob("*") if part.is_file()] if source.is_dir() else [source]
        # A folder that holds the results would be copied into itself.
        if copy.exists() or not source.exists() or copy.resolve().is_relative_to(source.resolve()):
            continue
        if sum(part.stat().st_size for part in parts) <= _MOST_BYTES:
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = copy.with_name(f".{copy.name}.draft")
            if source.is_dir():
                shutil.copytree(source, draft, ignore_dangling_symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copy(source, draft)
            draft.replace(copy)
