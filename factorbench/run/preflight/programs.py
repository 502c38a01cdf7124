"""Check that each device has the programs and files that its part needs, and note their versions."""

import fcntl
import json
import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from factorbench.device.agent import SCRIPTS, Reply, Request, Shell, ask, files_under, upload
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.experiment.schema import Experiment
from factorbench.jobs import PREPARE_ADVICE, Upload, is_older
from factorbench.packets import ports
from factorbench.packets.cache import default_folder, sha256
from factorbench.results.files import read_json, write_json
from factorbench.run.inner.trials import OWN_SAMPLER, site
from factorbench.run.preflight.opening import supporting_devices
from factorbench.run.sensor import Generator, Sensor
from factorbench.run.state import SensorRun
from factorbench.traffic import router
from factorbench.traffic.base import CaptureOptions, Port

CHECKS_S = 120.0
_TURN_S = 0.3


def needed(experiment: Experiment) -> dict[Device, list[str]]:
    """What `prepare` must install on each device."""
    workloads, traffics = experiment.workload_variants(), experiment.traffic_variants()
    programs: dict[Device, list[str]] = {
        "sensor": [p for w in workloads for p in w.programs()] + [p for t in traffics for p in t.sensor_programs()],
        "generator": [program for traffic in traffics for program in traffic.programs()],
        "router": list(router.PROGRAMS) if "router" in supporting_devices(experiment) else [],
    }
    for change in experiment.changes:
        for parameter in filter(None, (target.parameter for target in change.all_targets)):
            programs[change.device] += parameter.programs
    return {device: sorted(set(names)) for device, names in programs.items()}


def _ask_versions(request: Request, commands: Mapping[str, Sequence[str]]) -> None:
    for program, command in commands.items():
        request.add("run", f"version.{program}", *command)


def _versions(reply: Reply, host: str, advice: Mapping[str, str], oldest: Mapping[str, str]) -> dict[str, str]:
    """Raises for a program that is missing or too old."""
    for program, mend in advice.items():
        output = reply.output(f"version.{program}")
        if output.status:
            raise FactorbenchError(f"{program} does not run on {host} ({output.last_words}). {mend}")
        if program in oldest and is_older(output.stdout, oldest[program]):
            found = output.stdout.strip().partition("\n")[0]
            raise FactorbenchError(
                f"{program} on {host} is too old ({found}): {oldest[program]} or later is needed. {mend}"
            )
    return {program: reply[f"version.{program}"].strip() for program in advice}


def _first_lines(versions: Mapping[str, str]) -> dict[str, str]:
    return {program: text.partition("\n")[0] for program, text in versions.items()}


def _add_facts(run: SensorRun, uploads: Sequence[Upload], **facts: object) -> None:
    known = read_json(run.sensor.facts_file)
    files = ((upload.source.parent, file) for upload in uploads for file in files_under(upload.source))
    sums = {str(file.relative_to(folder)): sha256(file) for folder, file in files}
    write_json(run.sensor.facts_file, known | facts | {"files": known.get("files", {}) | sums})
    for note in (note for file in uploads for note in file.notes):
        run.journal.note(note)


def equip_sensor(run: SensorRun, shell: Shell, interface: str) -> Reply:
    sensor = run.sensor
    lease, experiment = sensor.lease, sensor.effective
    workloads = experiment.workload_variants()
    uploads = list(dict.fromkeys(upload for workload in workloads for upload in workload.uploads()))
    sampler = Upload(SCRIPTS / "gather_stats.bash", "gather_stats.bash")
    placed = [sampler, *(replace(upload, name=f"work/{upload.name}") for upload in uploads)]
    placed += [Upload(experiment.sampler, OWN_SAMPLER)] if experiment.sampler else []
    request = upload(shell, lease, placed, "sensor", sensor.silence_s + CHECKS_S)
    if sensor.host.login_user and not any(getattr(w, "become", True) for w in workloads):
        request.add("give_files_to", sensor.host.login_user)
    commands: dict[str, Sequence[str]] = {
        program: (program, "--version") for program in experiment.traffic.sensor_programs()
    }
    advice = dict.fromkeys(commands, PREPARE_ADVICE)
    for workload in workloads:
        own = workload.version_commands(site(sensor, interface, workload, {}))
        commands |= own
        advice |= {program: workload.advice(program) for program in own}
    _ask_versions(request.add("describe_system").add("describe_board"), commands)
    folders = list(filter(None, dict.fromkeys(w.data_dir or sensor.wiring.data_dir for w in workloads)))
    for index, folder in enumerate(folders):
        request.add("probe_folder", f"folder.{index}", folder)
    if any(workload.CAPTURES for workload in workloads):
        request.add("run", "perf", "perf", "stat", "-x", ",", "-e", "cycles", "true")
    reply = ask(shell, lease, request, sensor.silence_s + CHECKS_S)
    for index, folder in enumerate(folders):
        if f"folder.{index}" not in reply:
            raise FactorbenchError(f"data_dir: {lease.host} has no folder {folder}. Make it, or name another.")
    versions = _versions(reply, lease.host, advice, {**experiment.traffic.OLDEST, **experiment.workload.OLDEST})
    host = replace(sensor.host, counts_cycles=reply.get("perf", "")[:1].isdigit())
    run.sensor = replace(sensor, host=host)
    board: dict[str, object] = {}
    with suppress(ValueError):
        board = json.loads(reply["board"].strip().rpartition("\n")[2])
    system: dict[str, object] = {key: reply[key] for key in ("kernel", "os", "interface", "driver") if reply.get(key)}
    if sensor.replays_on_board:
        # The advice is for the real port.
        system |= {"interface": sensor.host.real_port, "replay_on_board": True}
    _add_facts(
        run,
        uploads,
        **board | system,
        cpu_count=int(reply["cpu_count"]),
        memory_mb=int(reply["MemTotal"]) // 1024,
        virtual=host.virtual,
        offloads=reply.get("offloads", "").split(),
        versions=_first_lines(versions),
        **({"mtu": int(reply["mtu"]), "mac": reply["mac"]} if "mtu" in reply else {}),
    )
    return reply


def check_pinning(sensor: Sensor, shell: Shell) -> None:
    """Only once `cpu_count` is measured, since the lists may be made from it."""
    pinnings = sorted({workload.cpus for workload in sensor.effective.workload_variants() if workload.cpus})
    request = Request(sensor.lease)
    for cpus in pinnings:
        request.add("probe_cpus", f"lacks.{cpus}", cpus)
    reply = ask(shell, sensor.lease, request, sensor.silence_s) if pinnings else Reply()
    for cpus in pinnings:
        if why := reply.get(f"lacks.{cpus}"):
            raise FactorbenchError(f"cpus: {sensor.lease.host} cannot run a workload on {cpus}: {why}")


def equip_generator(run: SensorRun, shell: Shell) -> None:
    sensor, lease = run.sensor, run.sensor.leases["generator"]
    variants = sensor.effective.traffic_variants()
    commands = {name: command for traffic in variants for name, command in traffic.version_commands().items()}
    needed = list(dict.fromkeys(path for traffic in variants for path in traffic.generator_files()))
    request = Request(lease).add("describe_system")
    _ask_versions(request, commands)
    for index, path in enumerate(needed):
        request.add("probe_file", f"file.{index}", path)
    reply = ask(shell, lease, request, sensor.silence_s + CHECKS_S)
    versions = _versions(
        reply, lease.host, {program: variants[0].advice(program) for program in commands}, variants[0].OLDEST
    )
    for index, path in enumerate(needed):
        if f"file.{index}" not in reply:
            raise FactorbenchError(
                f"traffic.pcap: {path} is neither on the control host nor on {lease.host}. "
                "Relative paths start at the experiment file."
            )
    sensor_mac = read_json(sensor.facts_file).get("mac", "")
    options = CaptureOptions(default_folder(), sensor.experiment.seed, int(reply["mtu"]), sensor_mac)
    workloads = sensor.effective.workload_variants()
    named_ports = ports.named_in(text for workload in workloads for text in workload.rule_texts())
    options = replace(options, reads_payloads=any(w.READS_PAYLOADS for w in workloads), named_ports=named_ports)
    options = replace(options, most_packets=_most_packets(sensor.effective, options))
    port = Port(reply["interface"], lease.files, sensor.wiring.traffic_address or "", versions, reply["sudo_user"])
    for traffic in variants:
        traffic.preparation(port)
        for caution in traffic.cautions(port, options):
            run.journal.note(caution)
        if soak := sensor.experiment.soak:
            try:
                traffic.model_copy(update={"seconds": soak}).job(port, options)
            except FactorbenchError as error:
                run.journal.note(f"soak: its {soak:g} s of traffic cannot be sent, so it will fail: {error}")
    keys = (str(target.written) for change in sensor.changes for target in change.all_targets)
    if reply["obeys_pause"] == "on" and not any(key.startswith("pause.") for key in keys):
        run.journal.note(
            "The generator's port obeys flow control, so under load the sensor may slow it and hide its own loss. "
            "Add the control {device: generator, ethtool: pause.rx, value: false}."
        )
    uploads = list(dict.fromkeys(upload for traffic in variants for upload in traffic.uploads(options)))
    for capture in (each for each in uploads if each.named_by_content):
        _upload_once(sensor, shell, capture)
    others = (each for each in uploads if not each.named_by_content)
    request = upload(shell, lease, others, str(os.getpid()), sensor.silence_s + CHECKS_S)
    if port.login_user:
        request.add("give_files_to", port.login_user)
    ask(shell, lease, request, sensor.silence_s)
    run.sensor = replace(sensor, generator=Generator(port, options))
    generator = {"host": lease.host, **{key: reply[key] for key in ("kernel", "interface", "driver")}}
    held_there = {path: reply[f"file.{index}"] for index, path in enumerate(needed)}
    _add_facts(run, uploads, generator=generator | _first_lines(versions) | held_there)


def _upload_once(sensor: Sensor, shell: Shell, capture: Upload) -> None:
    """One port of the run is sent a capture at a time, so that the others on its generator can borrow it."""
    lease, seconds = sensor.leases["generator"], sensor.silence_s + CHECKS_S
    turn = os.open(sensor.folder.path.parent, os.O_RDONLY)
    try:
        while True:
            has_turn = True
            try:
                fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                has_turn = False
            except OSError:
                pass  # A network file system may not lock a folder. Each port then gets a copy.
            if "borrowed" in ask(shell, lease, Request(lease).add("borrow_file", capture.name), seconds):
                return
            if has_turn:
                ask(shell, lease, upload(shell, lease, [capture], str(os.getpid()), seconds), seconds)
                return
            time.sleep(_TURN_S)
    finally:
        os.close(turn)


def _most_packets(experiment: Experiment, options: CaptureOptions) -> float | None:
    """What the longest trial sends. None where that is not known, as when the run chooses its own rates."""
    moved = any(factor.span and target.traffic for factor in experiment.factors for target in factor.all_targets)
    moved |= bool(experiment.traffic.overload)
    if experiment.response_is_searched or experiment.rate_search or experiment.searches_rules or moved:
        return None
    variants = experiment.traffic_variants()
    # Repeats that share a start of the workload each need passes of their own.
    if experiment.repeats > 1 and experiment.workload.count_signal:
        return None
    if experiment.soak:
        variants += [traffic.model_copy(update={"seconds": experiment.soak}) for traffic in variants]
    packets = [traffic.packets_per_trial(options) or math.inf for traffic in variants]
    return max(packets) if max(packets) < math.inf else None


def equip_router(run: SensorRun, shell: Shell) -> None:
    lease = run.sensor.leases["router"]
    request = Request(lease)
    _ask_versions(request, router.version_commands())
    reply = ask(shell, lease, request, run.sensor.silence_s)
    _versions(reply, lease.host, dict.fromkeys(router.PROGRAMS, PREPARE_ADVICE), router.OLDEST)
