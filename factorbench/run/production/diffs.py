"""Write the advice for each of the sensor's configuration files as a diff. Only the diff is kept, not the file."""

import shlex
from collections import defaultdict
from pathlib import Path

from factorbench.analysis.verdict import Verdict
from factorbench.device.agent import SCRIPTS, Lost, Request, Shell, ask
from factorbench.errors import FactorbenchError
from factorbench.experiment.advice import folder_name
from factorbench.experiment.secrets import hide
from factorbench.jobs import TrialFailed
from factorbench.report import config_diffs
from factorbench.report.workload_script import FILES
from factorbench.results.store import read_json, write_text
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.settings import Setting


def write_diffs(run: SensorRun, shell: Shell) -> None:
    """While the sensor is still held. Nothing that goes wrong here may keep it from being put back."""
    sensor = run.sensor
    kinds = {target.kind for change in sensor.changes for target in change.all_targets}
    if run.progress.set_aside or not ("config" in kinds or sensor.experiment.workload.INSTALLED_CONFIG):
        return
    try:
        verdict = Verdict.from_json(stored) if (stored := read_json(sensor.folder.verdict_file)) else None
        for place, part in enumerate(verdict.conditions or (verdict,) if verdict else ()):
            if part.score is not None and (folder := sensor.folder.path / folder_name(place)).is_dir():
                _write(sensor, shell, part, folder)
    except (Lost, TrialFailed, FactorbenchError, OSError) as error:
        run.journal.say(f"The diffs of its configuration files were not written: {error.args[-1]}")


def _write(sensor: Sensor, shell: Shell, verdict: Verdict, folder: Path) -> None:
    levels = {**verdict.condition, **verdict.best}
    by_file: dict[str, list[Setting]] = defaultdict(list)
    for _, setting in sensor.settings("sensor", levels):
        if setting.kind == "config":
            by_file[shlex.split(setting.key)[0]].append(setting)
    workload = sensor.effective.workload_at(levels)
    installed = "" if workload.own_config else workload.INSTALLED_CONFIG
    request = Request(sensor.lease).add("eval", (SCRIPTS / "apply/previews.bash").read_text())
    for path, settings in by_file.items():
        request.add("preview_config", path, *(word for setting in settings for word in (setting.key, setting.value)))
    reply = ask(shell, sensor.lease, request.add("put_whole", "installed", installed), sensor.silence_s)

    diffs = {}
    if text := reply.get("installed"):
        diffs[installed] = config_diffs.of_workload(workload, installed, text, reply.get("interface", ""))
    for path, (setting, *_) in by_file.items():
        if f"{path}.after" not in reply:
            continue
        diffs[path] = config_diffs.unified(path, reply[f"{path}.before"], reply[f"{path}.after"])
        # workload.sh runs on this copy.
        if (name := setting.parameter.workload_file) and (copy := folder / FILES / name).is_file():
            copy.write_text(hide(reply[f"{path}.after"], sensor.secrets), encoding="utf-8", newline="")
    names = [config_diffs.name_of(path) for path in diffs]
    for name, (path, diff) in zip(names, diffs.items(), strict=True):
        file = folder / (name if names.count(name) == 1 else path.strip("/").replace("/", "-") + config_diffs.SUFFIX)
        write_text(file, hide(diff, sensor.secrets)) if diff else file.unlink(missing_ok=True)
