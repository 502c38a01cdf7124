"""Keeps captures, and what is known of them, between runs. Several runs may share a folder."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from factorbench.errors import FactorbenchError
from factorbench.packets.capture import Capture, Census


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "factorbench", "packets")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def identity(path: Path) -> str:
    """Changes when the file does, without reading it."""
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns}"


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """A temporary folder from which finished files can be renamed into `folder`, so that none is seen half written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".partial-") as name:
            yield Path(name)
    except OSError as error:
        raise FactorbenchError(
            f"{folder}: cannot write a capture there: {error.strerror}. Free some space or choose another folder."
        ) from error


def remember(record: Path, capture: Capture) -> Capture:
    fields = asdict(capture) | {"path": str(capture.path), "identity": identity(capture.path)}
    with workspace(record.parent) as work:
        (work / record.name).write_text(json.dumps(fields))
        (work / record.name).replace(record)
    return capture


def recall(record: Path) -> Capture | None:
    """The capture that `record` describes, unless either is missing, damaged or changed."""
    try:
        fields = json.loads(record.read_text())
        path = Path(fields["path"])
        if fields["identity"] != identity(path):
            return None
        totals = fields["packets"], fields["bytes"], fields["sha256"]
        census = Census(**fields["census"])
        return Capture(path, *totals, tuple(fields["notes"]), fields["span_s"], census, fields["cut"], fields["passes"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
