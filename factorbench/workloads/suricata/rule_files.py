"""Suricata's rule files: the rules in them, and the data files that those rules name."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from factorbench.errors import FactorbenchError
from factorbench.jobs import Upload

# Suricata takes a line that begins with a space or a tab for a comment. run_suricata.bash must count the same lines.
_RULE = re.compile(r"^[^ \t\r\n#](?:.*\\[ \t]*\n)*.*", re.MULTILINE)
_QUOTED = re.compile(r'\b(?:msg|content|pcre)\s*:\s*!?\s*"(?:[^"\\]|\\.)*"')
_HASHES_OR_SCRIPT = re.compile("filemd5|filesha|lua")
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


def rules_of(text: str) -> tuple[str, ...]:
    return tuple(_RULE.findall(text.replace("\r\n", "\n")))


@lru_cache(maxsize=256)
def _rules(file: Path, _changed: int) -> tuple[str, ...]:
    return rules_of(file.read_bytes().decode("utf-8-sig", errors="replace"))


@lru_cache(maxsize=256)
def data_names(rules: tuple[str, ...]) -> tuple[str, ...]:
    """Of the data sets, lists of hashes and scripts, as the rules spell them."""
    likely = (rule for rule in rules if "dataset" in rule or "datarep" in rule or _HASHES_OR_SCRIPT.search(rule))
    return tuple(dict.fromkeys(name for rule in likely for name in _DATA_FILE.findall(_QUOTED.sub("", rule))))


def place_of(name: str) -> str | None:
    """Of a data file in a folder that has the rules in `rules`. None for an absolute path, which is the sensor's."""
    place = posixpath.normpath(posixpath.join("rules", name))
    return None if place.startswith(("/", "..")) else place


def data_files(paths: Iterable[Path]) -> tuple[Upload, ...]:
    """Those that lie beside the rules, each named by its place in a trial's folder."""
    sources: dict[str, Path] = {}
    for file in filter(Path.is_file, files_in(paths)):
        for name in data_names(rules_in(file)):
            place, source = place_of(name), (file.parent / name).resolve()
            if not (place and source.is_file()):
                continue  # Unless the sensor has it, Suricata refuses the rule, and the verdict names that.
            other = sources.setdefault(place, source)
            if other != source and other.read_bytes() != source.read_bytes():
                raise FactorbenchError(f"workload.rules: rules call both {other} and {source} '{name}'. Rename one.")
    return tuple(Upload(source, place) for place, source in sources.items())
