"""Suricata's rule files: the rules in them, and the data files that those rules name."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from factorbench.errors import FactorbenchError
from factorbench.jobs import Upload

# Suricata takes a line that begins with a space or a tab for a comment.
_RULE = re.compile(r"^[^\s#](?:.*\\[ \t]*\n)*.*", re.MULTILINE)
_QUOTED = re.compile(r'\b(?:msg|content|pcre)\s*:\s*!?\s*"(?:[^"\\]|\\.)*"')
_DATA_FILE = re.compile(
    r"""[(;]\s*(?:
        (?:filemd5|filesha1|filesha256|lua|luajit) \s*:\s*!?\s* |
        (?:dataset|datarep) \s*:[^;]*?,\s* (?:load|state) \s+
    ) "? ([^\s;,"]+)""",
    re.VERBOSE,
)


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(path.glob("[!.]*.rules")) if path.is_dir() else [path]


def rules_in(file: Path) -> tuple[str, ...]:
    return _rules(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _rules(file: Path, _changed: int) -> tuple[str, ...]:
    return tuple(_RULE.findall(file.read_text(encoding="utf-8-sig", errors="replace")))


@lru_cache(maxsize=256)
def _data_names(file: Path, _changed: int) -> tuple[str, ...]:
    rules = (rule for rule in rules_in(file) if "data" in rule or "lua" in rule or "file" in rule)
    return tuple(dict.fromkeys(name for rule in rules for name in _DATA_FILE.findall(_QUOTED.sub("", rule))))


def data_files(paths: Iterable[Path]) -> tuple[Upload, ...]:
    """The data sets, lists of hashes and scripts that lie beside the rules. An absolute path is the sensor's own.

    Each is named by its place in a trial's folder, where the rules lie in `rules`.
    """
    sources: dict[str, Path] = {}
    for file in filter(Path.is_file, files_in(paths)):
        for name in _data_names(file, file.stat().st_mtime_ns):
            place, source = posixpath.normpath(posixpath.join("rules", name)), (file.parent / name).resolve()
            if place.startswith(("/", "..")) or not source.is_file():
                continue  # Suricata refuses the rule, and the verdict names it.
            other = sources.setdefault(place, source)
            if other != source and other.read_bytes() != source.read_bytes():
                raise FactorbenchError(f"workload.rules: rules call both {other} and {source} '{name}'. Rename one.")
    return tuple(Upload(source, place) for place, source in sources.items())
