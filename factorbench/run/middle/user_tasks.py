"""Bookkeeping for settings that the user's own task files read and apply."""

import json
from collections.abc import Iterator
from typing import Any

from factorbench.analysis.study import as_text
from factorbench.device import leases
from factorbench.device.agent import Request, Shell, Taken, ask
from factorbench.experiment.factors import Control, Device, Factor
from factorbench.experiment.targets import TaskFiles
from factorbench.jobs import Fault, TrialFailed
from factorbench.run.middle.setups import note_held
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.settings.base import Parameter


def _all(sensor: Sensor) -> Iterator[tuple[Control | Factor, TaskFiles]]:
    for change in sensor.changes:
        if change.device in sensor.leases:
            yield from ((change, target.tasks) for target in change.all_targets if target.tasks)


def has_any(sensor: Sensor) -> bool:
    """A power cycle is one too."""
    targets = (target for change in sensor.changes for target in change.all_targets)
    return bool(sensor.experiment.recovery.power_cycle) or any(target.tasks for target in targets)


def _item(sensor: Sensor, change: Control | Factor, files: TaskFiles, **more: Any) -> dict[str, Any]:
    host = sensor.leases[change.device].host
    return {"host": host, "device": change.device, "read": str(files.read), "apply": str(files.apply), **more}


def _change(sensor: Sensor, item: dict[str, Any]) -> Control | Factor:
    return next(c for c, files in _all(sensor) if (c.device, str(files.apply)) == (item["device"], item["apply"]))


def to_save(run: SensorRun) -> list[dict[str, Any]]:
    sensor = run.sensor
    return [_item(sensor, change, files, then="save") for change, files in _all(sensor)] if run.active else []


def to_apply(run: SensorRun, *, before_reboot: bool = False) -> list[dict[str, Any]]:
    if run.progress.current is None:
        return []
    sensor = run.sensor
    levels = {change.label: level for change, level in sensor.effective.assignments(run.setup.levels)}
    return [
        _item(sensor, change, files, level=levels[change.label], then="nothing" if before_reboot else "compare")
        for change, files in _all(sensor)
        if change.reboot or not before_reboot
    ]


def to_restore(run: SensorRun, *, opening: bool) -> list[dict[str, Any]]:
    """Only files that the experiment names are run: a device's record never chooses what the control host runs."""
    if run.progress.is_out_of_reach:
        return []
    items = []
    for change, files in reversed(list(_all(run.sensor))):
        original = run.progress.originals.get(change.device, {}).get(str(files.apply))
        # Until a reboot it would still read as changed, and that would be saved as the original.
        if original is not None and not (opening and change.reboot):
            items.append(_item(run.sensor, change, files, level=json.loads(original), then="forget"))
    return items


def take_reading(run: SensorRun, shell: Shell, item: dict[str, Any], current: Any, failure: str | None) -> None:
    """Act on what the user's `read` tasks found."""
    sensor = run.sensor
    change = _change(sensor, item)
    if failure is not None or (current is None and item["then"] != "nothing"):
        cause = failure or f"{item['read']} did not set 'current'"
        raise TrialFailed(Fault.SETTING, f"the tasks of '{change.label}' failed: {cause}")
    device: Device = item["device"]
    lease, key = sensor.leases[device], item["apply"]
    originals = run.progress.originals.setdefault(device, {})
    if item["then"] == "save" and key not in originals:
        original = json.dumps(current)
        ask(shell, lease, Request(lease).add("remember", "tasks", item["apply"], original), sensor.silence_s)
        originals[key] = original
    elif item["then"] == "compare":
        note_held(run, change, Parameter(""), as_text(item["level"]), as_text(current))
        run.current.tasks_read += 1
    elif item["then"] == "forget":
        # After a change that needs a reboot, the old value shows only later.
        if as_text(current).strip() != as_text(item["level"]).strip() and not change.reboot:
            raise TrialFailed(Fault.SETTING, f"'{change.label}' reads {current} after {item['level']} was put back")
        forget = Request(lease).add("forget", "tasks", item["apply"])
        try:
            ask(shell, lease, forget, sensor.silence_s)
        except Taken:
            if not (
                run.note_lapse() and leases.claim_lapsed(shell, lease, leases.title(device, lease), sensor.silence_s)
            ):
                raise
            ask(shell, lease, forget, sensor.silence_s)
        del originals[key]
