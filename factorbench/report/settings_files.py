"""The files that keep a verdict's settings: Ansible variables, sysctl.d, tuned, and the workload's."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from factorbench.analysis.verdict import Verdict
from factorbench.experiment.advice import advised_controls, device_controls, folder_name
from factorbench.experiment.factors import Control
from factorbench.experiment.schema import Experiment
from factorbench.experiment.targets import Target
from factorbench.experiment.withheld import holds_mask
from factorbench.fields import STORED
from factorbench.report import config_diffs, rule_counts, tuned_profile, wording, workload_script
from factorbench.results.files import write_text
from factorbench.results.record import Record
from factorbench.settings import Setting
from factorbench.text import printable
from factorbench.workloads.base import Workload

VARIABLES = "vars.yml"
SYSCTL = "90-factorbench.conf"
TUNED = "tuned.conf"
OPTIONS = "workload.yml"
COMMAND = "workload.sh"
_ONLY_THE_BASELINE = "Nothing better was found, so you need do nothing. What follows only repeats what was measured."


class _Dumper(yaml.SafeDumper):
    """Keeps Ansible from reading `{{` in a level as a template."""


class _UnsafeList(list[Any]):
    pass


class _UnsafeMapping(dict[str, Any]):
    pass


# The tag goes on the container, whose texts inherit it. On a text itself it makes ansible-core 2.19 ignore
# the quotes, so that the mask "010" would come out as 8 and "off" as false.
_Dumper.add_representer(_UnsafeList, lambda dumper, items: dumper.represent_sequence("!unsafe", items))
_Dumper.add_representer(_UnsafeMapping, lambda dumper, items: dumper.represent_mapping("!unsafe", dict(items)))


def kept_files(record: Record, verdict: Verdict, place: int) -> dict[str, str]:
    """As the run wrote them, for the user's own files may have changed since. Made anew where it wrote none."""
    stored = _stored(record, place, VARIABLES, SYSCTL, TUNED, OPTIONS, COMMAND, f"*{config_diffs.SUFFIX}")
    return stored or settings_files(record, verdict, place)


def _stored(record: Record, place: int, *patterns: str) -> dict[str, str]:
    paths = (path for pattern in patterns for path in sorted((record.folder.path / folder_name(place)).glob(pattern)))
    return {path.name: path.read_text(encoding="utf-8", errors="replace") for path in paths if path.is_file()}


def write_settings(record: Record) -> None:
    for place, verdict in enumerate(record.verdicts):
        folder = record.folder.path / folder_name(place)
        if record.experiment and verdict.score is not None:
            _keep_templates(record, folder)
        files = settings_files(record, verdict, place)
        for name, text in files.items():
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / name, text)
        if COMMAND not in files:
            continue
        (folder / COMMAND).chmod(0o755)
        # The script says which of its files are missing.
        with suppress(OSError, ValueError):
            workload = _advised_workload(record, verdict)
            workload_script.copy_files(workload, folder)
            # That of a verdict from before the run was extended.
            if (own := workload.own_config) and (name := config_diffs.name_of(str(own))) not in files and own.exists():
                (folder / name).unlink(missing_ok=True)


def _template_copies(record: Record, folder: Path) -> dict[str, Path]:
    assert record.experiment
    parameters = (target.parameter for change in record.experiment.changes for target in change.all_targets)
    templates = dict.fromkeys(parameter.template for parameter in parameters if parameter and parameter.template)
    return {str(file): folder.resolve() / "templates" / f"{n}-{file.name}" for n, file in enumerate(templates, start=1)}


def _keep_templates(record: Record, folder: Path) -> None:
    """Once: the user's own may have been edited since they were measured."""
    for file, copy in _template_copies(record, folder).items():
        if Path(file).is_file() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def _with_kept_templates(entries: list[dict[str, Any]], copies: dict[str, Path]) -> list[dict[str, Any]]:
    entries = deepcopy(entries)
    for config in (target.get("config", {}) for entry in entries for target in (entry, *entry.get("targets", ()))):
        if (copy := copies.get(config.get("template"))) and copy.exists():
            config["template"] = str(copy)
    return entries


def settings_files(record: Record, verdict: Verdict, place: int) -> dict[str, str]:
    """Each file's text by its name. A file that would say nothing is left out, but for the variables."""
    if record.experiment is None or verdict.score is None:
        return {}
    controls = advised_controls(record.experiment, verdict.best, record.left_out_controls)
    on_device = device_controls(controls)
    where = f", with {wording.settings(verdict.condition)}" if verdict.condition else ""
    what = "the advice" if verdict.gain_confirmed else "the baseline, since no gain was confirmed"
    heading = _comment(f"factorbench, experiment {record.experiment.experiment} on {record.name}{where}: {what}.")
    interface, mac = (str(record.facts.get(fact) or "") for fact in ("interface", "mac"))
    copies = _template_copies(record, record.folder.path / folder_name(place))
    variables: dict[str, Any] = {"factorbench_settings": _UnsafeList(_with_kept_templates(on_device, copies))}
    if place == 0 and record.soak and record.soak.held is False:
        variables["factorbench_gave_way"] = True
    bodies = {
        VARIABLES: _yaml(variables),
        SYSCTL: "".join(_sysctl_lines(on_device, verdict)),
        TUNED: tuned_profile.profile(_settings(on_device), interface, mac),
    }
    earlier = {}
    try:
        bodies |= _workload_files(record, verdict, interface)
    except (OSError, ValueError) as error:
        reason = printable(f"This script could not be made, for a file of the experiment is gone or changed: {error}")
        bodies[COMMAND] = f"printf '%s\\n' {shlex.quote(reason)} >&2\nexit 1\n"
        earlier = _stored(record, place, OPTIONS, COMMAND)
    return {name: "#!/bin/sh\n" * (name == COMMAND) + heading + body for name, body in bodies.items() if body} | earlier


def instructions(record: Record, verdict: Verdict, place: int) -> list[tuple[str, str]]:
    """What to do with the files of the verdict at this place, each step with its command."""
    steps = _steps(record, verdict, place)
    if steps and verdict.best == verdict.baseline_levels:
        (what, how), *rest = steps
        return [(f"{_ONLY_THE_BASELINE} {what}", how), *rest]
    return steps


def _steps(record: Record, verdict: Verdict, place: int) -> list[tuple[str, str]]:
    files = kept_files(record, verdict, place)
    if record.experiment is None or not files:
        return []
    shown, steps = folder_name(place), []
    apply = ["factorbench", "apply", str(record.folder.path.resolve()), "--persist"]
    apply += ["--condition", str(place + 1)] if place else []
    if unit := record.experiment.workload.unit:
        what = f"Put the advice on the sensor for good. This patches the configuration of {unit}, and restarts it:"
        return [(what, shlex.join(apply))]
    if COMMAND in files:
        what = f"Run the workload on the sensor as {shown}/{COMMAND} does. {OPTIONS}, beside it, has its options."
        steps.append((what, _command_line(files[COMMAND])))
    on_device = device_controls(advised_controls(record.experiment, verdict.best, record.left_out_controls))
    by_apply = {config_diffs.name_of(entry.written.path) for entry in _targets(on_device) if entry.kind == "config"}
    for name, text in files.items():
        if name.endswith(config_diffs.SUFFIX) and name not in by_apply and (path := re.search("(?m)^# For (.*)", text)):
            what = "Or make the same changes in your own configuration, and restart the workload:"
            steps.append((what, shlex.join(["patch", path[1], f"{shown}/{name}"])))
    needed = [entry for entry in on_device if not _is_baseline(entry, verdict)]
    if on_device:
        what = "Put the device settings, with the controls that they were measured under, on the sensor for good"
        as_measured = "No device setting is advised to change. To put the sensor at the baseline that was measured"
        what = f"{what if needed else as_measured} (playbooks/apply.yml does the same with {shown}/{VARIABLES}):"
        steps.append((what, shlex.join(apply)))
    if any(_sysctl_lines(needed, verdict)):
        what = f"Or, for the sysctls alone, copy {shown}/{SYSCTL} to the sensor and run there:"
        steps.append((what, f"sudo cp {SYSCTL} /etc/sysctl.d/ && sudo sysctl -p /etc/sysctl.d/{SYSCTL}"))
    return steps


def _targets(entries: list[dict[str, Any]]) -> Iterator[Target]:
    return (target for entry in entries for target in Control.model_validate(entry, context=STORED).all_targets)


def _settings(entries: list[dict[str, Any]]) -> Iterator[Setting]:
    for entry in entries:
        for target in _targets([entry]):
            if parameter := target.parameter:
                # A template may be gone by now, and tuned takes no whole file.
                value = "" if parameter.template else parameter.value(entry["value"], {})
                yield Setting(str(target.kind), parameter.key, value)


def _is_baseline(entry: Mapping[str, Any], verdict: Verdict) -> bool:
    return (entry.get("name"), entry["value"]) in verdict.baseline_levels.items()


def _comment(text: str) -> str:
    return f"# {printable(text)}\n"


def _command_line(script: str) -> str:
    """The script's last line where that is all there is to it."""
    lines = [line for line in script.splitlines() if not line.startswith("#")]
    return lines[0].removeprefix("exec ") if len(lines) == 1 else f"sh {COMMAND}"


def _yaml(values: Mapping[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _sysctl_lines(entries: list[dict[str, Any]], verdict: Verdict) -> Iterator[str]:
    for entry in entries:
        control = Control.model_validate(entry, context=STORED)
        settings = [target.setting(control.value) for target in control.all_targets if target.sysctl]
        if not settings:
            continue
        if control.name not in verdict.best:
            role = "held at this value in every trial"
        elif _is_baseline(entry, verdict):
            role = "its baseline; no change is recommended"
        else:
            role = "recommended"
        yield "\n" + _comment(f"{control.label}: {role}")
        for setting in settings:
            line = f"{setting.key} = {printable(setting.value)}"
            yield _comment(f"Fill in the secret: {line}") if holds_mask(line) else line + "\n"


def _advised_workload(record: Record, verdict: Verdict) -> Workload:
    experiment, count = _as_measured(record), rule_counts.of_advice(record, verdict.condition)
    workload = experiment.workload_at({**verdict.condition, **verdict.best})
    if experiment.response_is_rule_count and count and (rules := count.safe_rules or count.lower_rules):
        return workload.with_rules(rules, experiment.seed)
    return workload


def _as_measured(record: Record) -> Experiment:
    assert record.experiment
    kept = (control for i, control in enumerate(record.experiment.controls) if str(i) not in record.left_out_controls)
    return record.experiment.model_copy(update={"controls": tuple(kept)})


def _workload_files(record: Record, verdict: Verdict, interface: str) -> dict[str, str]:
    assignments = _as_measured(record).assignments({**verdict.condition, **verdict.best})
    workload = _advised_workload(record, verdict)
    script = workload_script.script(workload, interface, {c.name: level for c, level in assignments if c.name})
    if not script:
        return {}
    options = _UnsafeMapping(workload.model_dump(mode="json", exclude_unset=True))
    files = {OPTIONS: _yaml({"workload": options}), COMMAND: script}
    if own := workload.own_config:
        diff = config_diffs.of_workload(workload, str(own), own.read_bytes().decode(), interface)
        files[config_diffs.name_of(str(own))] = diff
    return files
