"""The programs and files on a sensor that an experiment's trials rest on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from factorbench.experiment.schema import Experiment
from factorbench.workloads.base import Workload

_WORD = re.compile(r"(?<![\w$./+@-])[\w./][\w./+@-]*")
_REDIRECTED = re.compile(r">+\s*\S+")
_INPUT = re.compile(r".*\.(py|sh|bash|pl|rb|js|lua|zeek|jar|conf|cfg|ini|toml|ya?ml|rules|onnx|tflite|engine|gguf)")
_WRITERS = {"make", "ninja", "cmake", "gcc", "g++", "cc", "clang", "cargo", "go", "sed", "cp", "mv", "ln", "tee"}
_LONGEST_SCRIPT = 2**16
_MOST_WORDS = 1000


@dataclass(frozen=True)
class Used:
    programs: tuple[str, ...]
    """Names and paths. Those that are no program on the sensor are passed over there."""
    files: tuple[str, ...]
    varied: tuple[str, ...]
    """The files that factors and controls change."""


def used_by(experiment: Experiment) -> Used:
    programs = list(experiment.traffic.sensor_programs())
    files: list[str] = []
    for workload in experiment.workload_variants():
        words = list(_named_in_commands(workload))
        programs += (*workload.programs(), *workload.device_files(), *words)
        files += (*workload.device_files(), *(word for word in words if word[0] == "/" and _INPUT.fullmatch(word)))
    targets = [target for change in experiment.changes if change.device == "sensor" for target in change.all_targets]
    configs = [target.written.path for target in targets if target.kind == "config"]
    whole_files = [target.written for target in targets if target.kind == "file"]
    files += (path for path in configs if path.startswith("/") and not path.startswith(("/proc/", "/sys/")))
    return Used(tuple(dict.fromkeys(programs))[:_MOST_WORDS], tuple(dict.fromkeys(files)), (*configs, *whole_files))


def _named_in_commands(workload: Workload) -> Iterator[str]:
    """Each word that may name a program or an input. A command's own output changes with every trial."""
    scripts = (upload.source for upload in workload.uploads() if upload.source.suffix in (".sh", ".bash"))
    texts = [getattr(workload, "run", None), workload.collect, workload.before_stop]
    if texts[0]:
        texts += (script.read_text(errors="replace")[:_LONGEST_SCRIPT] for script in scripts if script.is_file())
    text = "\n".join(filter(None, texts))
    written = {word for target in _REDIRECTED.findall(text) for word in _WORD.findall(target)}
    words = [word for word in _WORD.findall(text) if word not in written]
    yield from (word for word in words if "/" not in word)
    # One that builds or edits may do so to any path that it names.
    if _WRITERS.isdisjoint(words):
        folder = PurePosixPath(getattr(workload, "cwd", None) or "")
        yield from (str(path) for word in words if (path := folder / word).is_absolute())
