"""Carry a sensor's best settings and rate over from an earlier experiment."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from factorbench.errors import FactorbenchError
from factorbench.experiment.advice import advised_controls
from factorbench.experiment.factors import Control
from factorbench.experiment.schema import Experiment
from factorbench.experiment.targets import Target
from factorbench.fields import STORED

INHERITED = "inherited"


@dataclass(frozen=True)
class Earlier:
    """One sensor's part of a finished run."""

    experiment: Experiment
    verdict: Mapping[str, Any]
    left_out_controls: Collection[str]

    @property
    def pps(self) -> float | None:
        """The rate to plan on. A run from before `safe_pps` has only the highest rate that held."""
        winner: Mapping[str, float] = next(
            (rate for rate in self.verdict.get("rates", ()) if rate["of"] == "winner"), {}
        )
        is_rate = self.experiment.response_is_searched and not self.experiment.response.per
        held = self.verdict["score"] if is_rate else winner.get("lower_pps")
        return held if winner.get("safe_pps") is None else winner["safe_pps"]


FindEarlier = Callable[[Path, str], Earlier | None]
"""Takes an experiment's folder of runs and a host."""


def with_inherited_rate(
    values: Mapping[str, Any], earlier: Earlier | None, host: str, source: str
) -> Mapping[str, Any]:
    traffic = values.get("traffic")
    if not (isinstance(traffic, Mapping) and traffic.get("pps") == INHERITED):
        return values
    if earlier is None:
        raise FactorbenchError(f"{source}: traffic.pps: there is nothing to inherit it from. Add 'inherit: NAME'.")
    if not earlier.pps:
        raise FactorbenchError(
            f"{source}: traffic.pps: '{values['inherit']}' found no loss-free rate for {host}. "
            "Run it with 'rate_search: true', or give a number."
        )
    return {**values, "traffic": {**traffic, "pps": earlier.pps}}


def with_inherited_controls(experiment: Experiment, earlier: Earlier) -> Experiment:
    """What this experiment sets itself wins. Options pass only to a workload of the same type."""
    taken = [target for change in experiment.changes if change.device == "sensor" for target in change.all_targets]
    taken += (Target(option=key) for key in experiment.workload.model_fields_set - {"type"})
    names = {change.name for change in experiment.changes}
    same_workload = earlier.experiment.workload.type == experiment.workload.type

    def passes(control: Control) -> bool:
        kinds = {target.kind for target in control.all_targets}
        return not (
            control.name in names - {None}
            or any(target.overlaps(other) for target in control.all_targets for other in taken)
            or "traffic" in kinds
            or (not same_workload and ("option" in kinds or not kinds))
            or (control.device != "sensor" and not experiment.has_traffic)
        )

    advised = advised_controls(earlier.experiment, earlier.verdict["best"], earlier.left_out_controls)
    controls = list(filter(passes, (Control.model_validate(control, context=STORED) for control in advised)))
    for target in (target for control in controls for target in control.all_targets):
        if target.set_by_agent and target.parameter is None:
            raise FactorbenchError(
                f"inherit: '{experiment.inherit}' sets '{target.kind}', and the package that adds it is gone or "
                "broken. Install that package, or remove 'inherit'."
            )
    return experiment.model_copy(update={"controls": (*experiment.controls, *controls)})
