"""A verdict's levels in the form of `controls`, to keep on the device or to hand to a later experiment."""

from collections.abc import Collection
from typing import Any

from factorbench.analysis.study import Levels
from factorbench.experiment.factors import Control, Factor
from factorbench.experiment.schema import Experiment
from factorbench.experiment.targets import Target
from factorbench.fields import STORED


def folder_name(place: int) -> str:
    """Under the sensor's folder, for the verdict of this condition, counted from 0."""
    return f"settings/condition-{place + 1}" if place else "settings"


def advised_controls(
    experiment: Experiment, levels: Levels, left_out_controls: Collection[str | int] = ()
) -> list[dict[str, Any]]:
    """The sensor's controls, then each factor in `levels`, as entries of `controls`.

    Conditions, traffic keys and what is set on the generator or the router describe the test, and are left out.
    So is an option that stays as the workload has it by itself.
    `left_out_controls` holds the indices of the controls that this sensor does not have.
    """
    absent = {int(index) for index in left_out_controls}
    entries = []
    for index, (change, level) in enumerate(experiment.assignments(levels)):
        if change.device != "sensor" or (change.is_condition if isinstance(change, Factor) else index in absent):
            continue
        skipped = ("traffic", "option") if isinstance(change, Factor) and change.is_as_found(level) else ("traffic",)
        targets = [_as_entry(t, experiment.named(levels)) for t in change.all_targets if t.kind not in skipped]
        if targets or not change.all_targets:
            entry = ({"name": change.name} if change.name else {}) | _placed(targets) | {"value": level}
            entries.append(entry | ({"reboot": True} if change.reboot else {}))
    return entries


def device_controls(controls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those of `advised_controls` that change the device. The rest go to the workload."""
    entries = []
    for control in controls:
        own = {
            key: value
            for key, value in control.items()
            if key in Target.model_fields or key not in Control.model_fields
        }
        if targets := [target for target in control.get("targets", [own]) if target and not _is_workloads(target)]:
            rest = {key: value for key, value in control.items() if key not in {*own, "targets", "name"}}
            entries.append(({"name": control["name"]} if "name" in control else {}) | _placed(targets) | rest)
    return entries


def workload_options(experiment: Experiment, controls: list[dict[str, Any]]) -> dict[str, Any]:
    """The levels of `advised_controls` that reach the workload and not the device, by option, file or name."""
    options: dict[str, Any] = {}
    for entry in controls:
        control = Control.model_validate(entry, context=STORED)
        keys = [t.key for t in control.all_targets if t.option or (t.parameter and t.parameter.workload_file)]
        # A command gets a bare name's level in its environment.
        names = [control.label] * (not control.all_targets and experiment.workload.type == "command")
        options |= dict.fromkeys([*keys, *names], control.value)
    return options


def _is_workloads(entry: dict[str, Any]) -> bool:
    parameter = Target.model_validate(entry, context=STORED).parameter
    return "option" in entry or bool(parameter and parameter.workload_file)


def _as_entry(target: Target, named: Levels) -> dict[str, Any]:
    entry = target.model_dump(mode="json", include={str(target.kind)}, exclude_unset=True)
    if target.parameter and target.parameter.template:
        # It must give the same file with none of the other factors beside it.
        written = entry[str(target.kind)]
        written["levels"] = {**written.get("levels", {}), **named}
    return entry


def _placed(targets: list[dict[str, Any]]) -> dict[str, Any]:
    return {"targets": targets} if len(targets) > 1 else next(iter(targets), {})
