"""Put a set-up's controls and factors on a sensor, and note what it made of them."""

import time
from collections.abc import Sequence

from factorbench.analysis.study import as_text
from factorbench.device.agent import Lost, Reply, Request, Shell, ask
from factorbench.device.leases import RESTORE_S
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control, Factor
from factorbench.fields import as_number
from factorbench.results.files import read_json
from factorbench.run import device_state
from factorbench.run.middle.reboots import call_through_reboot, needs_reboot, quiets_port, reboot
from factorbench.run.state import Current, SensorRun
from factorbench.settings import Setting
from factorbench.settings.base import Parameter

HIDES_LOSS = "Flow control would slow the traffic and hide loss. Turn it off at the link's other end instead."
_MERGING = {"features.gro": "generic-receive-offload", "features.lro": "large-receive-offload"}

_STOP_S = 20


def begin(run: SensorRun) -> None:
    purpose = run.progress.queue.pop(0)
    run.progress.current = Current(purpose, dict(purpose.setup.levels))
    run.progress.pace.began = time.time()


def passes(run: SensorRun) -> int:
    """Of the inner loop. A set-up that needs more goes on in the next pass of the middle loop."""
    if run.progress.current is None:
        return 0
    trials, turn = run.current.purpose.most_trials(run.sensor), run.sensor.turn
    # A sensor that cannot wait for its port sits passes out.
    return trials if turn.at_own_pace else trials * turn.sharing


def set_up(run: SensorRun, shell: Shell) -> None:
    """Where some settings need a reboot, only they are applied. `reboot_and_apply` does the rest."""
    sensor = run.sensor
    settings = sensor.settings("sensor", run.setup.levels)
    request = Request(sensor.lease).add("stop_workload", _STOP_S)
    for change, setting in reversed(settings):
        # A reboot does not undo what is written to a disk, so settings are put back either way.
        wanted = isinstance(change, Factor) or sensor.experiment.reset == "reboot"
        if wanted and not change.reboot and setting.parameter.reset_between_setups:
            request.add("reset_setting", setting.kind, setting.key)
    if needs_reboot(sensor):
        request.add("allow_reboot").apply(setting for change, setting in settings if change.reboot)
        call_through_reboot(sensor, shell, request)
    elif sensor.experiment.reset == "reboot":
        ask(shell, sensor.lease, request, sensor.silence_s + RESTORE_S)
        reboot_and_apply(run, shell)
    else:
        _apply(run, shell, request)


def reboot_and_apply(run: SensorRun, shell: Shell) -> None:
    sensor = run.sensor
    boot_id = reboot(sensor, shell)
    device_state.confirm(sensor, shell)
    request = Request(sensor.lease)
    settings = [setting for _, setting in sensor.settings("sensor", run.setup.levels)]
    for index, setting in enumerate(settings):
        request.add("read_setting", f"booted.{index}", setting.kind, setting.key)
    reply = _apply(run, shell, request)
    if reply["boot_id"] != boot_id:
        raise Lost("it rebooted")
    found = {setting.key or setting.kind: reply[f"booted.{index}"] for index, setting in enumerate(settings)}
    with sensor.writing():
        sensor.folder.boots_table.append(
            {"setup": run.setup.number, "boot_id": boot_id} | {k: sensor.public(v) for k, v in found.items()}
        )


def _apply(run: SensorRun, shell: Shell, request: Request) -> Reply:
    sensor = run.sensor
    experiment, settings = sensor.effective, sensor.settings("sensor", run.setup.levels)
    # First, since it puts back the port's offloads as it ends.
    if unit := experiment.workload.unit:
        request.apply([Setting("service", unit, "off")])
    if quiets_port(sensor):
        request.add("quiet_port")
    for key in experiment.workload.TURNS_OFF:
        request.add("expect_change", "ethtool", key)
    if experiment.has_traffic and not experiment.traffic.ADDRESSED:
        request.apply([Setting("up", "", "on")])
        # Test frames are addressed to nobody. A capture program asks for them itself.
        if not experiment.workload.CAPTURES and all(setting.kind != "promisc" for _, setting in settings):
            request.apply([Setting("promisc", "", "on")])
        request.apply(_against_merging(run))
    apply_and_read(request, settings, with_link=experiment.has_traffic)
    slow = bool(unit) or any(setting.parameter.slow for _, setting in settings)
    reply = ask(shell, sensor.lease, request, sensor.silence_s + RESTORE_S * slow)
    run.current.interface, run.current.boot_id = reply.get("interface", ""), reply["boot_id"]
    note_read_back(run, reply, settings)
    return reply


def _against_merging(run: SensorRun) -> list[Setting]:
    """Segments that the port merges would pass for lost ones, where the workload's counts cannot tell them apart."""
    sensor, levels = run.sensor, run.setup.levels
    workload = sensor.effective.workload_at(levels)
    if workload.type == "none" or ("delivered" in workload.METRICS and not workload.is_filtered):
        return []
    taken = {setting.key for _, setting in sensor.settings("sensor", levels)} | set(workload.TURNS_OFF)
    found_on = read_json(sensor.facts_file).get("offloads", ())
    keys = [key for key, name in _MERGING.items() if name in found_on and key not in taken]
    if not (keys and sensor.generator):
        return []
    census = sensor.effective.traffic_at(levels).census(sensor.generator.options)
    if census and not census.most("mergeable", census.packets):
        return []
    run.journal.note("GRO and LRO were off in the trials, since this workload would count merged segments as lost.")
    return [Setting("ethtool", key, "off") for key in keys]


def check_boot(run: SensorRun, reply: Reply) -> None:
    """A sensor can reboot between two requests with no connection failing, and has then lost its set-up."""
    if reply["boot_id"] != run.current.boot_id:
        raise Lost("it rebooted")


def apply_and_read(request: Request, settings: Sequence[tuple[Control | Factor, Setting]], *, with_link: bool) -> None:
    """All are applied before any is read, since one can change another. What is negotiated shows only with a link."""
    if with_link:
        request.add("await_link")
    request.apply(setting for _, setting in settings)
    if with_link:
        request.add("await_link")
    for index, (_, setting) in enumerate(settings):
        request.add("read_setting", f"held.{index}", setting.kind, setting.key)


def note_read_back(run: SensorRun, reply: Reply, settings: Sequence[tuple[Control | Factor, Setting]]) -> None:
    for index, (change, setting) in enumerate(settings):
        note_held(run, change, setting.parameter, setting.value, reply[f"held.{index}"])


def note_held(run: SensorRun, change: Control | Factor, parameter: Parameter, asked: str, held: str) -> None:
    """Record a level as the device has it, where that is not what was asked for."""
    if parameter.holds(asked, held):
        return
    held = run.sensor.public(held)[:200]
    if isinstance(change, Factor):
        run.current.held[change.name] = as_number(held) if change.span else held
    elif parameter.can_hide_loss:
        raise FactorbenchError(
            f"the control '{change.label}' did not take: the {change.device} holds {held}. {HIDES_LOSS}"
        )
    else:
        run.journal.note_held(change.label, held)
        run.journal.note(
            f"The control '{change.label}' was set to {as_text(change.value)}, and the device holds {held}."
        )
