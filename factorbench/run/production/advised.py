"""What a stored verdict advises for the workload, as `apply` needs it."""

from dataclasses import dataclass
from typing import Any

from factorbench.experiment.advice import advised_controls, workload_options
from factorbench.results.files import read_json
from factorbench.results.store import HostFolder
from factorbench.workloads.base import Workload


@dataclass(frozen=True)
class Advised:
    workload: Workload
    options: dict[str, Any]
    """The levels that reach the workload, those of the controls included."""
    changes: tuple[str, ...]
    """Those of `options` that the verdict advises to change."""


def advised(folder: HostFolder, condition: int) -> Advised | None:
    """`condition` counts from 1."""
    verdict, experiment = read_json(folder.verdict_file), folder.experiment()
    parts = (verdict.get("conditions") or [verdict])[condition - 1 :]
    if not (verdict and experiment and parts):
        return None
    left_out = read_json(folder.frozen_file).get("left_out_controls") or ()
    best, baseline = parts[0]["best"], parts[0].get("baseline_levels") or {}
    controls = advised_controls(experiment, best, left_out)
    changed = [entry for entry in controls if (name := entry.get("name")) in best and best[name] != baseline.get(name)]
    kept = tuple(control for index, control in enumerate(experiment.controls) if str(index) not in left_out)
    workload = experiment.model_copy(update={"controls": kept}).workload_at({**parts[0].get("condition", {}), **best})
    return Advised(workload, workload_options(experiment, controls), tuple(workload_options(experiment, changed)))
