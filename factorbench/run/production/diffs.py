"""Write the advice for each of the sensor's configuration files as a diff. Only the diff is kept, not the file."""

import shlex
from pathlib import Path

from factorbench.analysis.verdict import Verdict
from factorbench.device import config_files
from factorbench.device.agent import Lost, Request, Shell, ask
from factorbench.editing import parse
from factorbench.errors import FactorbenchError
from factorbench.experiment.advice import folder_name
from factorbench.experiment.secrets import hide
from factorbench.jobs import TrialFailed
from factorbench.report import config_diffs
from factorbench.report.workload_script import FILES
from factorbench.results.files import read_json, write_text
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.settings.config import Config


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
    settings = [setting for _, setting in sensor.settings("sensor", levels) if setting.kind == "config"]
    workload = sensor.effective.workload_at(levels)
    installed = "" if workload.own_config else workload.installed_config
    keys = [setting.key for setting in settings] + ([shlex.quote(installed)] if installed else [])
    reply = ask(shell, sensor.lease, Request(sensor.lease).add("report_configs", "", *keys), sensor.silence_s)
    found = config_files.as_found(config_files.offers(reply))

    advised: dict[str, str] = {}
    # A patch would put the mask in a secret's place.
    for setting in (each for each in settings if hide(each.value, sensor.secrets) == each.value):
        config = Config(setting.key)
        if (text := advised.get(config.path, found.get(config.path))) is None:
            continue
        text = (
            parse(config.path, text).with_value(config.dotted, setting.value).text
            if config.dotted
            else f"{setting.value}\n"
        )
        advised[config.path] = text
        # workload.sh runs on this copy.
        if config.workload_file and (copy := folder / FILES / config.workload_file).is_file():
            copy.write_bytes(hide(text, sensor.secrets).encode(errors="surrogateescape"))

    diffs = {path: config_diffs.unified(path, found[path], text) for path, text in advised.items()}
    if installed in found and installed not in diffs:
        diffs[installed] = config_diffs.of_workload(workload, installed, found[installed], reply.get("interface", ""))
    names = [config_diffs.name_of(path) for path in diffs]
    for name, (path, diff) in zip(names, diffs.items(), strict=True):
        file = folder / (name if names.count(name) == 1 else path.strip("/").replace("/", "-") + config_diffs.SUFFIX)
        if diff:
            write_text(file, hide(diff, sensor.secrets).encode(errors="surrogateescape").decode(errors="replace"))
        else:
            file.unlink(missing_ok=True)
