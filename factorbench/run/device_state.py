"""A run belongs to one state of each sensor: its kernel, its driver, and the programs and files that the trials use.

The state is kept in `facts.json`. When it has changed, the run is marked as outdated, and is never measured in again.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from factorbench import workloads
from factorbench.device import leases
from factorbench.device.agent import Lost, Reply, Request, Shell, ask_each, files_under
from factorbench.device.reading import Reading
from factorbench.errors import FactorbenchError
from factorbench.experiment.secrets import hide
from factorbench.packets.cache import sha256
from factorbench.results.files import read_json, write_json
from factorbench.results.store import HostFolder, RunFolder
from factorbench.run.sensor import Sensor
from factorbench.run.used_files import used_by
from factorbench.text import printable, some
from factorbench.workloads.base import Site

_CHECKSUMS_S = 150
_SYSTEM = ("kernel", "kernel_build", "driver", "driver_version", "firmware")
_DRIVER_INFO = {"driver": "driver", "version": "driver_version", "firmware-version": "firmware"}
_OUR_OWN = Path(workloads.__file__).parent
_SERVICE = "the service's configuration and rules"

State = dict[str, Any]


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Only what is known of both."""
    old, new = (
        {key: facts[key] for key in _SYSTEM if key in facts} | (facts.get("versions") or {}) for facts in (then, now)
    )
    differing = [key for key in old if key in new and old[key] != new[key]]
    # These follow from a new kernel.
    implied = ("kernel_build", "driver_version") if "kernel" in differing else ()
    found = [f"{key}: {old[key]} -> {new[key]}" for key in differing if key not in implied]
    old, new = (facts.get("checksums") or {} for facts in (then, now))
    if files := [name for name in old if name in new and old[name] != new[name]]:
        found.append(f"the content of {some(files, 6)}")
    return [printable(text) for text in found]


def why_outdated(folder: HostFolder) -> str:
    """Empty for a folder that can be measured in."""
    return str(read_json(_mark(folder)).get("why", ""))


def _mark(folder: HostFolder) -> Path:
    return folder.path / "outdated.json"


def look(sensor: Sensor, run: RunFolder, shell: Shell, *, local: bool) -> None:
    """Before `run` is resumed or extended. A sensor that does not answer is looked at when it is claimed."""
    sensor = replace(sensor, folder=run.host(sensor.folder_name))
    if then := _measured_in(sensor):
        with suppress(Lost, FactorbenchError):
            _refuse_change(sensor, changes(then, _read(sensor, shell, then, local=local)))


def confirm(sensor: Sensor, shell: Shell, *, local: bool = False) -> State:
    """The sensor's state. Raises if the run's trials were made in another."""
    then = _measured_in(sensor)
    now = _read(sensor, shell, then, local=local)
    _refuse_change(sensor, changes(then, now))
    return now


def record(sensor: Sensor, state: State) -> None:
    facts = read_json(sensor.facts_file)
    checksums = facts.get("checksums", {}) | state["checksums"]
    system = {key: state[key] for key in _SYSTEM if key in state}
    write_json(sensor.facts_file, facts | system | {"checksums": checksums})


@contextmanager
def same_captures(sensor: Sensor) -> Iterator[None]:
    """Around the claim of a generator, which notes the captures that it holds itself."""
    then = _measured_in(sensor)
    yield
    old, new = (facts.get("generator") or {} for facts in (then, read_json(sensor.facts_file)))
    captures = {path for traffic in sensor.experiment.traffic_variants() for path in traffic.generator_files()}
    if differing := [path for path in sorted(captures) if path in old and old[path] != new.get(path)]:
        write_json(sensor.facts_file, then)
        _refuse_change(sensor, [f"the generator's {some(differing)}"])


def _measured_in(sensor: Sensor) -> State:
    """Empty while there is no trial that a change would spoil."""
    return read_json(sensor.facts_file) if sensor.folder.trials_table.path.exists() else {}


def _refuse_change(sensor: Sensor, found: list[str]) -> None:
    if found:
        write_json(_mark(sensor.folder), {"why": f"{sensor.name} has changed ({'; '.join(found)})"})
        raise FactorbenchError(
            f"it has changed since the earlier trials ({'; '.join(found)}). The same command starts a new run"
        )


def _read(sensor: Sensor, shell: Shell, then: State, *, local: bool) -> State:
    experiment, used = sensor.experiment, used_by(sensor.experiment)
    _, lease_name, given = leases.place("sensor", sensor.name, sensor.wiring, local=local)
    system = Request().add("probe", lease_name).add("describe_kernel")
    requests = [system.add("report_checksums", *used.programs, "--", *used.files)]
    if given and experiment.has_traffic and not sensor.replays_on_board:
        # By itself, since a port that is missing is for the claim to report.
        requests.append(Request().add("use_interface", given).add("describe_driver"))
    replies = ask_each(shell, requests, as_root=False, seconds=sensor.silence_s + _CHECKSUMS_S)
    reply = Reply({key: text for each in replies for key, text in each.items()})

    info = dict(re.findall(r"(?m)^([\w-]+): (.+)$", reply.get("driver_info", "")))
    state: State = {key: reply[key] for key in ("kernel", "kernel_build")}
    state |= {fact: info[key] for key, fact in _DRIVER_INFO.items() if key in info}
    sums = re.findall(r"(?m)^(\S+)  (.+)$", reply.get("checksums", ""))
    state["checksums"] = {path: checksum for checksum, path in sums if hide(path, sensor.secrets) == path}
    if then.get("versions"):
        state["versions"] = _versions(sensor, shell, reply["root.state"])
    if experiment.workload.unit and not sensor.leases:
        reading = Reading(shell, sensor.silence_s + _CHECKSUMS_S)
        installed = experiment.workload.as_installed(reading, reply.get("interface", ""))
        files = (file for upload in installed.uploads() for file in files_under(upload.source))
        theirs = "".join(sha256(file) for file in files if not file.is_relative_to(_OUR_OWN))
        state["checksums"][_SERVICE] = hashlib.sha256(theirs.encode()).hexdigest()
    if sensor.leases or "root.used" in reply or "user.used" in reply:
        _forget_what_trials_change(state, sensor, used.varied)
    return state


def _forget_what_trials_change(state: State, sensor: Sensor, varied: tuple[str, ...]) -> None:
    """The sensor may be at a trial's levels, and a level may be another kernel or another version of a program."""
    experiment = sensor.experiment
    for path in varied:
        state["checksums"].pop(path, None)
    if varied:
        state["checksums"].pop(_SERVICE, None)
    if any(target.tasks for change in experiment.changes for target in change.all_targets):
        state |= {"checksums": {}, "versions": {}}
    if any(change.reboot for change in experiment.changes):
        for key in _SYSTEM:
            state.pop(key, None)


def _versions(sensor: Sensor, shell: Shell, state_folder: str) -> dict[str, str]:
    """A Python library has no program to take a checksum of, and a run of version 0.1 has no checksums."""
    site, request = Site("", state_folder, "/", "/", {}), Request()
    variants = sensor.experiment.workload_variants()
    commands = {name: words for workload in variants for name, words in workload.version_commands(site).items()}
    # A service's own program need not be the one on the PATH.
    for program, command in () if sensor.experiment.workload.unit else commands.items():
        request.add("run", program, *command)
    reply = ask_each(shell, [request], as_root=False, seconds=sensor.silence_s + _CHECKSUMS_S)[0]
    return {name: reply[name].strip().partition("\n")[0] for name in commands if reply.get(f"{name}.status") == "0"}
