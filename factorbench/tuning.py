"""Run an experiment from Python, with no Ansible and no device."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from factorbench.analysis import campaign
from factorbench.analysis.verdict import Verdict
from factorbench.experiment.parsing import parse, study_of


def tune(
    experiment: Mapping[str, Any],
    measure: Callable[[dict[str, Any]], float | Mapping[str, float] | None],
    seed: int | None = None,
) -> Verdict:
    """Find the best levels with the planner that the playbooks use.

    `experiment` has the keys of an experiment file, of which only `response` and `factors` are needed.
    `measure` makes one trial on a fresh set-up. It returns the response, None for a failed trial, or, where the
    experiment has `limits`, all metrics by name. `seed` takes the place of the experiment's.
    """
    values = {"experiment": "tune", "workload": "none", **experiment, **({} if seed is None else {"seed": seed})}
    return campaign.run(study_of(parse(values, "experiment", Path.cwd(), any_metric=True)), measure)
