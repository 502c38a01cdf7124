"""Take each device for the run, and check that it has the experiment's settings."""

import time
from collections.abc import Mapping
from dataclasses import replace

from factorbench.device import leases, owner, watchdog
from factorbench.device.agent import Lease, Reply, Request, Shell, ask
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control, Device, Factor
from factorbench.experiment.loading import Definition, Loaded
from factorbench.experiment.schema import Experiment
from factorbench.fields import members
from factorbench.results.files import read_json, write_json
from factorbench.run.middle.reboots import await_boot, needs_reboot
from factorbench.run.middle.setups import HIDES_LOSS
from factorbench.run.preflight import on_board, programs, services
from factorbench.run.preflight.inspecting import read_baselines
from factorbench.run.preflight.opening import uses_interface
from factorbench.run.preflight.rehearsal import Finding, Trouble, rehearse
from factorbench.run.sensor import Host, Sensor
from factorbench.run.state import SensorRun, Status
from factorbench.run.stopping import Stopped
from factorbench.settings import Setting


def claim_sensor(run: SensorRun, shell: Shell, definition: Definition, *, local: bool) -> None:
    definition.read()
    absent = definition.load().absent
    for change in run.sensor.experiment.changes:
        if change.hosts in absent:
            run.sensor = _without(run.sensor, change, f"it is only for the hosts '{change.hosts}'")
    if run.sensor.replays_on_board:
        leave_out_card(run, on_board.real_port(run.sensor, shell, definition.wiring()))
    sensor = run.sensor
    host, name, interface = leases.place("sensor", sensor.name, sensor.wiring, local=local)
    settings = [setting for _, setting in _all_settings(sensor, "sensor")]
    request = Request()
    if interface and uses_interface(sensor.experiment) and not sensor.replays_on_board:
        request.add("use_interface", interface)
    for index, setting in enumerate(settings):
        if not (setting.parameter.needs_root or setting.parameter.workload_file):
            request.add("check_setting", f"refused.{index}", setting.kind, setting.key, setting.value)
    probed = leases.probe(shell, name, sensor.silence_s, request)
    used = [(probed["interface"], interface)] if "interface" in probed else []
    leases.guard(probed, host, sensor.wiring, settings, *used)
    need_root = _needs_root(sensor) or any(probed.get(f"refused.{index}") for index in range(len(settings)))
    lease = leases.lease_for(probed, host, name, interface if used else "", sensor.owner, need_root=need_root)
    found = Host(probed.get("virtual"), probed["session_source"], probed["user"] if lease.as_root else "")
    run.sensor = replace(sensor, host=replace(found, real_port=sensor.host.real_port))
    _take(run, shell, "sensor", lease, probed)
    if sensor.replays_on_board:
        probed["interface"] = on_board.make_veth(run, shell)
    await_boot(run.sensor, shell)

    services.read_installed(run, shell, probed.get("interface", ""))
    facts = programs.equip_sensor(run, shell, probed.get("interface", ""))
    with sensor.writing():
        _settle_experiment(run, shell, definition, facts, probed)


def _settle_experiment(run: SensorRun, shell: Shell, definition: Definition, facts: Reply, probed: Reply) -> None:
    """Fill in what depends on the device. It is read once for the run, and in a pool from the first to be reached."""
    frozen = read_json(run.sensor.folder.frozen_file)
    measured = frozen.get("measured") or {
        "free_memory_kib": int(facts["MemAvailable"]),
        "cpu_count": int(facts["cpu_count"]),
        "cpu_mask": sum(2**cpu for cpu in members(facts["online_cpus"]) - members(facts["isolated_cpus"])),
    }
    if (baselines := frozen.get("baselines")) is None:
        baselines = read_baselines(run.sensor, shell, probed.get("interface", ""))
    loaded = services.with_installed(definition.load(measured, baselines), run.sensor.experiment.workload)
    run.sensor = replace(run.sensor, experiment=loaded.experiment)
    leave_out_lacking(run, shell, loaded.left_out)
    programs.check_pinning(run.sensor, shell)
    if run.sensor.replays_on_board:
        on_board.keep_a_cpu(run, shell)
    if loaded.experiment.reset == "reboot" or needs_reboot(run.sensor):
        _refuse_reboot(probed)
    public = _with_ranges(loaded, run.sensor.experiment)
    _freeze(run.sensor, experiment=public, measured=measured, baselines=baselines, folder=str(definition.path.parent))
    services.announce(run)


def _with_ranges(loaded: Loaded, settled: Experiment) -> dict[str, object]:
    """The experiment as it is stored, with the ranges that `_narrow` has changed."""
    factors = [dict(entry) for entry in loaded.public.get("factors") or ()]
    for entry, before, now in zip(factors, loaded.experiment.factors, settled.factors, strict=True):
        if now.span != before.span:
            entry |= {"min": now.min, "max": now.max}
    return {**loaded.public, "factors": factors} if factors else dict(loaded.public)


def leave_out_lacking(run: SensorRun, shell: Shell, incomparable: Mapping[str, str]) -> None:
    """Go without what the sensor cannot set, and without the factors that have nothing to compare on it."""
    _check_settings(run, shell, "sensor", namespace=run.sensor.host.virtual == "namespace")
    for factor in run.sensor.factors:
        if why := incomparable.get(factor.name):
            _leave_out(run, factor, why)
    for finding in rehearse(run.sensor, shell):
        _act_on(run, finding)


def _act_on(run: SensorRun, finding: Finding) -> None:
    change, why = finding.change, finding.why
    if isinstance(change, Control) and any(t.parameter and t.parameter.can_hide_loss for t in change.all_targets):
        raise FactorbenchError(f"the control '{change.label}' did not take: {why}. {HIDES_LOSS}")
    if isinstance(change, Factor) and change.knob and finding.trouble is Trouble.RANGE:
        _narrow(run, change, why)
    elif change.knob or finding.trouble is Trouble.NO_EFFECT:
        _leave_out(run, change, why)
    else:
        raise FactorbenchError(_cannot_be_set(change, run.sensor.lease.host, why))


def _narrow(run: SensorRun, factor: Factor, why: str) -> None:
    """A knob's range is made for many devices. Keep it between the levels that this one took."""
    ends = {"min": min(map(float, factor.screened)), "max": max(map(float, factor.screened))}
    experiment = run.sensor.experiment
    factors = tuple(each.model_copy(update=ends) if each is factor else each for each in experiment.factors)
    run.sensor = replace(run.sensor, experiment=experiment.model_copy(update={"factors": factors}))
    run.journal.note(f"'{factor.label}' stays between {ends['min']:.10g} and {ends['max']:.10g}: {why}")


def _cannot_be_set(change: Control | Factor, host: str, why: str) -> str:
    return f"'{change.label}' cannot be set on {host}: {why}. Mend it, or add 'hosts'."


def leave_out_card(run: SensorRun, port: str) -> None:
    run.sensor = replace(run.sensor, host=replace(run.sensor.host, real_port=port))
    for change in run.sensor.changes:
        if why := on_board.why_left_out(change, port):
            _leave_out(run, change, why)


def _leave_out(run: SensorRun, change: Control | Factor, why: str) -> None:
    run.sensor = _without(run.sensor, change, run.sensor.public(why))
    run.journal.say(f"'{change.label}' is left out: {why}")


def _without(sensor: Sensor, change: Control | Factor, why: str) -> Sensor:
    if isinstance(change, Control):
        index = sensor.experiment.controls.index(change)
        return replace(sensor, left_out_controls={**sensor.left_out_controls, index: why})
    if sensor.factors == [change]:
        raise FactorbenchError(f"no factor is left for this sensor; '{change.label}' is left out because {why}.")
    return replace(sensor, left_out={**sensor.left_out, change.name: why})


def _freeze(sensor: Sensor, **entries: object) -> None:
    controls = {str(index): why for index, why in sensor.left_out_controls.items()}
    left_out = {"left_out": dict(sensor.left_out), "left_out_controls": controls}
    with sensor.writing():
        frozen = read_json(sensor.folder.frozen_file)
        if sensor.wiring.pool:
            left_out = {key: frozen.get(key, {}) | own for key, own in left_out.items()}
        if sensor.folder.trials_table.rows() and frozen["left_out"].keys() < left_out["left_out"].keys():
            raise FactorbenchError("the device can no longer set a factor of this run. Change 'seed' to start anew.")
        write_json(sensor.folder.frozen_file, frozen | entries | left_out)


def _all_settings(sensor: Sensor, device: Device) -> list[tuple[Control | Factor, Setting]]:
    """Each setting of the device, at every level that is known before the first trial."""
    found, baseline = [], sensor.experiment.named({})
    for change in sensor.changes:
        targets = [target for target in change.all_targets if target.set_by_agent and change.device == device]
        found += [(change, target.setting(level, baseline)) for target in targets for level in change.known_levels]
    return found


def _needs_root(sensor: Sensor) -> bool:
    experiment = sensor.experiment
    return (
        experiment.reset == "reboot"
        or needs_reboot(sensor)
        or (experiment.has_traffic and not experiment.traffic.ADDRESSED)
        or any(w.CAPTURES or getattr(w, "become", False) for w in experiment.workload_variants())
        or any(setting.parameter.needs_root for _, setting in _all_settings(sensor, "sensor"))
    )


def _take(run: SensorRun, shell: Shell, device: Device, lease: Lease, probed: Reply) -> None:
    sensor, what = run.sensor, leases.title(device, lease)
    leases.clear_other_home(shell, lease, probed, what, sensor.silence_s)
    holding = replace(sensor, leases={**sensor.leases, device: lease})
    try:
        reply = leases.claim(shell, lease, probed, what, sensor.silence_s)
    except Stopped:
        # The device may have given it already.
        run.sensor = holding
        raise
    run.sensor = holding
    run.progress.originals.setdefault(device, {}).update(leases.task_records(reply))
    if "unrestored" in reply:
        raise FactorbenchError(f"an earlier run left {what} changed: {reply['unrestored']}")
    own = {target.key for change in sensor.changes for target in change.all_targets if target.tasks}
    if foreign := leases.task_records(reply).keys() - own:
        raise FactorbenchError(f"an earlier run left {what} changed by {min(foreign)}, which this one does not use.")
    if "restored" in reply:
        run.journal.note(f"An earlier run had left settings changed on {what}. They were put back first.")
    watchdog.arm(
        shell, lease, _locks(sensor, device, lease), sensor.experiment.recovery.restore_after, sensor.silence_s
    )
    run.progress.status, run.progress.heard = Status.MEASURING, time.time()


def _locks(sensor: Sensor, device: Device, lease: Lease) -> list[watchdog.Lock]:
    """Sensors may hold one control at one value. On a generator or a router they take turns."""
    own = f"sensor {sensor.name}" if device == "sensor" else "turns"
    locks = [watchdog.Lock("lease", lease.folder, "the sensor", own)]
    if device == "sensor" and (unit := sensor.experiment.workload.unit):
        locks.append(watchdog.Lock("service", unit, unit, own))
    for change, setting in _all_settings(sensor, device):
        share = f"control {setting.value}" if isinstance(change, Control) and device == "sensor" else own
        if not setting.parameter.workload_file:
            locks.append(watchdog.Lock(setting.kind, setting.key, f"'{change.label}'", share))
    return list(dict.fromkeys(locks))


def _check_settings(run: SensorRun, shell: Shell, device: Device, *, namespace: bool) -> None:
    sensor = run.sensor
    lease, settings = sensor.leases[device], _all_settings(sensor, device)
    if not settings:
        return
    request = Request(lease)
    settings.sort(key=lambda pair: pair[0].reboot)
    for index, (change, setting) in enumerate(settings):
        if change.reboot:
            request.add("allow_reboot")
        request.add("check_setting", f"refused.{index}", setting.kind, setting.key, setting.value)
    reply = ask(shell, lease, request, sensor.silence_s + programs.CHECKS_S)
    for index, (change, setting) in enumerate(settings):
        why = reply[f"refused.{index}"]
        if not why or change not in run.sensor.changes:
            continue
        if not (namespace or change.knob) or setting.parameter.is_users_own:
            raise FactorbenchError(_cannot_be_set(change, lease.host, why))
        _leave_out(run, change, why)


def _refuse_reboot(probed: Reply) -> None:
    namespace = probed.get("virtual") == "namespace"
    if namespace or probed["boot_id"] == owner.boot_id():
        what = "a network namespace" if namespace else "the control host"
        raise FactorbenchError(f"it is {what}, which factorbench refuses to reboot. Use 'reset: restore', no 'reboot'.")


def claim_support(run: SensorRun, shell: Shell, device: Device) -> None:
    """Take the port of the sensor's generator or router."""
    sensor = run.sensor
    host, name, interface = leases.place(device, sensor.name, sensor.wiring, local=False)
    name = leases.resolve(shell, name, interface, sensor.silence_s)
    traffic = sensor.experiment.traffic
    request = Request().add("use_interface", interface).add("guard_session_from", sensor.host.session_source)
    if device == "generator" and traffic.ADDRESSED:
        request.add("probe_route", sensor.wiring.traffic_address)
    probed = leases.probe(shell, name, sensor.silence_s, request)
    settings = [setting for _, setting in _all_settings(sensor, device)]
    route = probed.get("route", "")
    leases.guard(probed, host, sensor.wiring, settings, (probed["interface"], interface), (route, route))
    need_root = "router" in sensor.leases or device == "router" or bool(settings) or not traffic.ADDRESSED
    lease = leases.lease_for(probed, host, name, interface, sensor.owner, need_root=need_root)
    _take(run, shell, device, lease, probed)
    _check_settings(run, shell, device, namespace=probed.get("virtual") == "namespace")
    _freeze(run.sensor)
    if device == "generator":
        programs.equip_generator(run, shell)
    else:
        run.sensor = replace(run.sensor, router_port=probed["interface"])
        programs.equip_router(run, shell)
