"""Before any device is touched: check each sensor's experiment, and find the run to resume or start."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from factorbench.device import owner
from factorbench.device.agent import Shell, files_under
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.experiment.loading import Definition
from factorbench.experiment.schema import Experiment
from factorbench.experiment.secrets import hide_in_yaml
from factorbench.experiment.wiring import Wiring
from factorbench.results import older
from factorbench.results.files import read_json, write_json
from factorbench.results.store import FORMAT_VERSION, RunFolder, runs_of
from factorbench.run import device_state
from factorbench.run.preflight import extending, on_board
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun, Status

_NO_CABLING = {"allow_interfaces", "pool", "replay_on_board"}
"""A replay on the board shows in the names of its ports."""
_DRAFT = ".draft"
_HASHED_BYTES = 64 * 2**20


def load(definition: Definition, holder: str) -> Sensor:
    definition.read()
    loaded, wiring = definition.load(), definition.wiring()
    experiment = loaded.experiment
    if wiring.replay_on_board and experiment.has_traffic:
        on_board.check(experiment, definition.host)
        wiring = wiring.through_veth(definition.host)
    if missing := [name for name in _needed_variables(experiment, wiring) if getattr(wiring, name) is None]:
        raise FactorbenchError(
            f"inventory: {definition.host}: this experiment needs {' and '.join(missing)}. Add "
            f"{'it' if len(missing) == 1 else 'them'} to the host."
        )
    # Without traffic the sensor's cabling has no bearing on a trial.
    cabling = wiring.model_dump(exclude=_NO_CABLING) if experiment.has_traffic else wiring.data_dir
    if wiring.pool and any(factor.name == "sensor" for factor in experiment.factors):
        raise FactorbenchError(
            f"{definition.source}: factors: a pool's table has a column 'sensor'. Rename the factor."
        )
    files = [(file.name, _fingerprint(file)) for file in _input_files(experiment)]
    parts = [loaded.identity, loaded.absent, wiring.pool or cabling, files, _task_variables(definition, experiment)]
    identity = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
    secrets = tuple(definition.secrets().values())
    return Sensor(definition.host, holder, experiment, wiring, identity, secrets)


def supporting_devices(experiment: Experiment) -> list[Device]:
    """In the order in which they act before a trial."""
    if not experiment.has_traffic:
        return []
    routed = any(traffic.needs_router for traffic in experiment.traffic_variants())
    return ["router", "generator"] if routed or any(c.device == "router" for c in experiment.changes) else ["generator"]


def uses_interface(experiment: Experiment) -> bool:
    parameters = (target.parameter for change in experiment.changes for target in change.all_targets)
    return experiment.has_traffic or any(parameter and parameter.on_interface for parameter in parameters)


def _needed_variables(experiment: Experiment, wiring: Wiring) -> list[str]:
    searched = experiment.response_is_searched or experiment.rate_search is not None
    needs = {
        "capture_interface": uses_interface(experiment),
        "send_interface": experiment.has_traffic,
        "traffic_address": experiment.traffic.ADDRESSED,
        "router": "router" in supporting_devices(experiment),
        "router_interface": "router" in supporting_devices(experiment),
        "line_pps_limit": searched and not (experiment.rate_search and experiment.rate_search.max_pps),
    }
    return [name for name, needed in needs.items() if needed]


def _input_files(experiment: Experiment) -> list[Path]:
    """The files of the control host whose content shapes a trial."""
    paths = [upload.source for workload in experiment.workload_variants() for upload in workload.uploads()]
    paths += filter(None, [experiment.sampler])
    for traffic in experiment.traffic_variants():
        values = (each for _, value in traffic for each in (value if isinstance(value, tuple) else [value]))
        paths += (value for value in values if isinstance(value, Path) and value.exists())
    return [file for path in dict.fromkeys(paths + _task_files(experiment)) for file in files_under(path)]


def _task_files(experiment: Experiment) -> list[Path]:
    targets = (target for change in experiment.changes for target in change.all_targets)
    return [file for target in targets if target.tasks for _, file in target.tasks]


def _task_variables(definition: Definition, experiment: Experiment) -> dict[str, object]:
    """What the experiment file hands to the user's tasks. A secret may change without changing a trial."""
    words = {word for file in _task_files(experiment) for word in re.findall(r"\w+", file.read_text(errors="replace"))}
    words -= {name.partition(".")[0] for name in definition.secrets()}
    secrecy, names = definition.secrecy(), definition.user_variables().keys() & words if words else ()
    return {name: secrecy.masked(secrecy.blind.variables[name]) for name in names}


def _fingerprint(file: Path) -> str:
    if file in older.OWN_FINGERPRINTS:
        return older.OWN_FINGERPRINTS[file]
    stat = file.stat()
    if stat.st_size > _HASHED_BYTES:
        return f"{stat.st_size} {stat.st_mtime_ns}"
    return hashlib.sha256(file.read_bytes()).hexdigest()


def open_run(parts: Sequence[SensorRun], definition: Definition) -> str:
    """Give every sensor its folder. Returns what to tell the user."""
    sensors = [part.sensor for part in parts]
    names = {sensor.experiment.experiment for sensor in sensors}
    if len(names) > 1:
        raise FactorbenchError(f"{definition.source}: experiment: it differs between sensors. Give one name to all.")
    folder = definition.results_dir / names.pop()
    _check_folder_names(sensors)
    owner.lock_folder(folder, sensors[0].owner)
    shutil.rmtree(folder / _DRAFT, ignore_errors=True)
    more = definition.extend_trials
    unfinished = (run for run in runs_of(folder) if _resumes(run, sensors))
    earlier = extending.run_to_extend(folder, sensors) if more else next(unfinished, None)
    outdated = _why_outdated(earlier, sensors, extended=bool(more)) if earlier else ""
    resumed = None if outdated else earlier
    if more and outdated:
        # The run that took the extension's place may have been stopped.
        more, resumed = None, next((run for run in unfinished if not _why_outdated(run, sensors, extended=False)), None)
    run = resumed or _new_run(folder, definition, sensors)
    _remove_drafts(run.path)
    for part in parts:
        sensor = part.sensor = replace(part.sensor, folder=run.host(part.sensor.folder_name))
        _enrol(run, sensor)
        for told in filter(None, (table.mend() for table in sensor.folder.tables)):
            part.journal.say(told)
        # The samples of a trial that never got its row.
        sensor.folder.samples_file(len(sensor.folder.trials_table.rows()) + 1).unlink(missing_ok=True)
    extended = more and extending.extend(list({part.sensor.folder: part for part in parts}.values()), more)
    for part in parts:
        extending.put_verdict_aside(part.sensor.folder)
        if part.journal.status()["finished"]:
            part.progress.status = Status.DONE
        part.journal.update_status(set_aside=None)
    if earlier and not resumed:
        for part in {part.sensor.folder: part for part in parts}.values():
            part.journal.note(f"The run {earlier.path.name} was not continued, since {outdated}.")
    return f"{'Extending' if extended else 'Resuming' if resumed else 'Starting'} {run.path}"


def look_at_device(sensor: Sensor, definition: Definition, shell: Shell, *, local: bool) -> None:
    """Find out, before `open_run`, whether the sensor is still the one that an earlier run measured."""
    for run in runs_of(definition.results_dir / sensor.experiment.experiment):
        folder = run.host(sensor.folder_name)
        if read_json(folder.frozen_file).get("identity") != sensor.identity:
            continue
        is_finished = read_json(folder.status_file).get("finished")
        if definition.extend_trials or not is_finished:
            if not device_state.why_outdated(folder):
                device_state.look(sensor, run, shell, local=local)
            # An extension passes over a run that is not finished.
            if is_finished or not definition.extend_trials:
                return


def _why_outdated(run: RunFolder, sensors: Sequence[Sensor], *, extended: bool) -> str:
    """A sensor that has finished does not hold up the others' resume."""
    folders = dict.fromkeys(run.host(sensor.folder_name) for sensor in sensors)
    due = (folder for folder in folders if extended or not read_json(folder.status_file).get("finished"))
    return " and ".join(filter(None, map(device_state.why_outdated, due)))


def _check_folder_names(sensors: Sequence[Sensor]) -> None:
    run = RunFolder(Path())
    taken: dict[str, Sensor | None] = dict.fromkeys(["", run.frozen_file.name, "report.html"])
    for sensor in sensors:
        name, pool = run.host(sensor.folder_name).name, sensor.wiring.pool
        first = taken.setdefault(name, sensor)
        if first is None or not (first is sensor or (pool and pool == first.wiring.pool)):
            raise FactorbenchError(
                f"inventory: {sensor.name}: its results would go to '{name or '.'}', which is taken. "
                f"Rename the {'pool' if pool else 'host'}."
            )
        if first.identity != sensor.identity:
            raise FactorbenchError(
                f"inventory: {sensor.name}: pool: its experiment differs from {first.name}'s, by a variable or by "
                f"'hosts'. Give both the same values, or take it out of the pool '{pool}'."
            )


def _remove_drafts(run: Path) -> None:
    """What `store.write_text` leaves when it is killed."""
    for file in run.rglob(".*.*.*"):
        if file.suffix[1:].isdecimal():
            file.unlink(missing_ok=True)


def _enrol(run: RunFolder, sensor: Sensor) -> None:
    folder = run.host(sensor.folder_name)
    folder.samples_file(0).parent.mkdir(parents=True, exist_ok=True)
    if not folder.frozen_file.exists():
        write_json(folder.frozen_file, {"identity": sensor.identity})


def _resumes(run: RunFolder, sensors: Sequence[Sensor]) -> bool:
    known = [(folder, s) for s in sensors if (folder := run.host(s.folder_name)).frozen_file.exists()]
    return (
        read_json(run.frozen_file).get("format_version") == FORMAT_VERSION
        and all(read_json(folder.frozen_file)["identity"] == sensor.identity for folder, sensor in known)
        and any(not read_json(folder.status_file).get("finished") for folder, _ in known)
    )


def _new_run(folder: Path, definition: Definition, sensors: Sequence[Sensor]) -> RunFolder:
    """It appears whole or not at all: a run that names no sensor yet would never be resumed."""
    # In UTC, so that names sort in the order of the runs whatever the clocks do in autumn.
    while (path := folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}").exists():
        time.sleep(0.1)
    draft = RunFolder(folder / _DRAFT)
    for sensor in sensors:
        _enrol(draft, sensor)
    frozen = {
        "format_version": FORMAT_VERSION,
        "factorbench": version("factorbench"),
        "experiment": folder.name,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        # From here, so that it is found when the project has been moved.
        "file": os.path.relpath(definition.path.parent.resolve() / definition.path.name, path.resolve()),
        "definition": hide_in_yaml(definition.text, {secret for sensor in sensors for secret in sensor.secrets}),
    }
    write_json(draft.frozen_file, frozen)
    return RunFolder(draft.path.rename(path))
