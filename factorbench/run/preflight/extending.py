"""`run --extend`: reopen a finished run, and put its verdicts aside."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from factorbench.analysis.allowance import charged
from factorbench.analysis.design.budget import allocate
from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.study import Extension
from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import study_of
from factorbench.results.files import read_json
from factorbench.results.store import HostFolder, RunFolder, runs_of
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

_ADVICE = ("settings/**/*", "soak.*", "final.log", "verdict.json")
"""What rests on a verdict. The verdict itself moves last, and so shows that the rest has."""


def run_to_extend(folder: Path, sensors: Sequence[Sensor]) -> RunFolder:
    """The newest run of this experiment that is finished, or that was stopped in an extension."""
    why_not = []
    for run in runs_of(folder):
        hosts = {sensor.name: run.host(sensor.folder_name) for sensor in sensors}
        identities = {name: read_json(host.frozen_file).get("identity") for name, host in hosts.items()}
        if any(identities[sensor.name] not in (None, sensor.identity) for sensor in sensors):
            why_not.append(f"The experiment has changed since {run.path}. Put it back as it was, max_trials too.")
        elif absent := [name for name, identity in identities.items() if identity is None]:
            why_not.append(f"{run.path} did not have {', '.join(absent)}. Name its sensors with -l.")
            if len(absent) < len(sensors):
                # An older run that has them all is not the one that the user has just read.
                break
        elif unfinished := [name for name, host in hosts.items() if not (_is_finished(host) or host.extensions())]:
            why_not.append(
                f"{run.path} is not finished on {', '.join(unfinished)}. Resume it without --extend, or name the "
                "finished sensors with -l."
            )
        else:
            return run
    cause = why_not[0] if why_not else f"{folder} holds none. Run it without --extend."
    raise FactorbenchError(f"--extend: there is no finished run to extend. {cause}")


def extend(parts: Sequence[SensorRun], trials: int) -> bool:
    """Gives every sensor more trials, or none. False for an extension that was stopped: it is only resumed."""
    folders = [part.sensor.folder for part in parts]
    under_way = max((len(folder.extensions()) for folder in folders if not _is_finished(folder)), default=None)
    due = [
        (part, _extensions(part.sensor, trials))
        for part, folder in zip(parts, folders, strict=True)
        if _is_finished(folder) and (under_way is None or len(folder.extensions()) < under_way)
    ]
    for part, extensions in due:
        part.journal.update_status(finished=False, extensions=list(map(asdict, extensions)))
        part.journal.note(
            f"After round {extensions[-1].round} the run was given up to {counted(trials, 'trial')} more. "
            f"Its verdict until then is kept in {_earlier(part.sensor.folder).name}/."
        )
    return under_way is None


def put_verdict_aside(folder: HostFolder) -> None:
    """Does nothing unless an extension has just begun, or was killed before this was done."""
    if not folder.extensions() or _is_finished(folder) or (_earlier(folder) / folder.verdict_file.name).exists():
        return
    for file in [file for pattern in _ADVICE for file in folder.path.glob(pattern) if file.is_file()]:
        os.renames(file, _earlier(folder) / file.relative_to(folder.path))


def _earlier(folder: HostFolder) -> Path:
    return folder.path / f"earlier-{len(folder.extensions())}"


def _is_finished(folder: HostFolder) -> bool:
    return bool(read_json(folder.status_file).get("finished"))


def _extensions(sensor: Sensor, trials: int) -> tuple[Extension, ...]:
    """The sensor's, with the new one."""
    folder = sensor.folder
    rows, experiment = folder.trials_table.rows(), folder.experiment()
    if experiment is None or not any(row["status"] == "ok" for row in rows):
        raise FactorbenchError(
            f"--extend: {sensor.name}: every trial failed. Mend the cause in {folder.path / 'final.log'}, and run it "
            "anew without --extend."
        )
    last, made = rows[-1], len(charged(folder.trials(experiment, rows)))
    extensions = (*folder.extensions(), Extension(trials, made, int(last["round"]), last["phase"] == "confirm"))
    study = study_of(experiment, read_json(folder.frozen_file)["left_out"])
    allocate(replace(study, extensions=extensions))
    return extensions
