"""What `verify` adds to a run: a look at the sensor's settings, its own plan, and the answer."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from factorbench.analysis.retest import Finding
from factorbench.analysis.study import as_text
from factorbench.device import owner
from factorbench.device.agent import Request, Shell, ask
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control, Factor
from factorbench.results import older
from factorbench.results.files import read_json
from factorbench.run import device_state, outer
from factorbench.run.production import applying, persisting
from factorbench.run.production.service import PATCH, Service
from factorbench.run.production.verified import Verified
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun, Status
from factorbench.run.used_files import used_by
from factorbench.text import printable, some
from factorbench.workloads.base import Workload
from factorbench.workloads.suricata import Suricata

_FACTS = ("model", "os", "cpu_count", "mtu", "virtual")


def compare_settings(run: SensorRun, shell: Shell, definition: Verified) -> None:
    """Note each advised setting that the sensor lacks, and whether `apply` had put it there."""
    sensor = run.sensor
    settings = [(change, s) for change, s in sensor.settings("sensor", {}) if not s.parameter.workload_file]
    applied = applying.applied_record(sensor.lease.folder.rpartition("/")[0])
    request = applying.with_verbs(Request(sensor.lease))
    for index, (_, setting) in enumerate(settings):
        request.add("read_setting", f"held.{index}", setting.kind, setting.key)
    given = sensor.wiring.capture_interface or ""
    if given and settings:
        request.add("use_interface", given).add("report_address")
    reply = ask(shell, sensor.lease, request.add("report_applied", applied), sensor.silence_s)
    recorded = {(kind, reply[key.replace(".kind", ".key")]) for key, kind in reply.items() if key.endswith(".kind")}

    lacks: list[tuple[Control | Factor, str, tuple[str, str]]] = []
    for index, (change, setting) in enumerate(settings):
        held, parameter = reply[f"held.{index}"], setting.parameter
        if not (parameter.holds(setting.value, held) or _held_in_the_run(definition, change, held)):
            key = persisting.on_port(setting, reply.get("interface", ""), given, reply.get("address", "")).setting.key
            found = "has other content" if "\n" in held + setting.value else f"is {held}, not {setting.value}"
            lacks.append((change, f"{applying.title(setting.kind, setting.key)} {found}", (setting.kind, key)))
    for control in sensor.effective.controls:
        for file in (target.key for target in control.all_targets if target.tasks and control.device == "sensor"):
            held = as_text(json.loads(run.progress.originals["sensor"][file])).strip()
            if held != as_text(control.value).strip() and not _held_in_the_run(definition, control, held):
                lacks.append((control, f"{control.label} is {held}, not {as_text(control.value)}", ("tasks", file)))
    in_file, in_process = _service_lacks(sensor.effective.workload_at({}), shell)
    was_patched = any(kind == PATCH for kind, _ in recorded)
    run.journal.update_status(
        lacks=[sensor.public(text) for text in (*(text for _, text, _ in lacks), *in_file, *in_process)],
        lost_since_apply=any(entry in recorded for *_, entry in lacks) or (was_patched and bool(in_file)),
    )
    assert definition.record.experiment
    after_reboot = {change.label for change in definition.record.experiment.changes if change.reboot}
    if late := [change.label for change, *_ in lacks if change.label in after_reboot]:
        run.put_aside(f"{some(late)} takes a reboot, which verify never makes. Apply the advice, and reboot")


def _service_lacks(workload: Workload, shell: Shell) -> tuple[list[str], list[str]]:
    """What the unit's configuration file lacks, and what its running process does."""
    if not (isinstance(workload, Suricata) and workload.service and workload.installed):
        return [], []
    service = Service(shell, workload.service, workload, workload.installed)
    try:
        present, with_advice = service.texts()
    except FactorbenchError as error:
        return [str(error).rstrip(".")], service.lacks()
    return [f"{service.path} lacks the advice"] if present != with_advice else [], service.lacks()


def _held_in_the_run(definition: Verified, change: Control | Factor, held: str) -> bool:
    """A device may round a level, and the score is then that of the rounded one."""
    record, verdict, label = definition.record, definition.verdict, change.label
    if label in verdict.baseline_levels or label in verdict.condition:
        return held in map(as_text, record.measured_at({**verdict.condition, **verdict.best})[label])
    known = read_json(record.folder.status_file).get("held") or older.held_controls(record.notes)
    return held in known.get(label, ())


def plan(run: SensorRun, definition: Verified) -> None:
    """Queue the next few set-ups, in place of a round of the planner's."""
    sensor, progress = run.sensor, run.progress
    if outer.checks_wiring(run):
        return
    trials = sensor.folder.trials(sensor.experiment)
    batch = definition.retest(sensor.experiment, sensor.name).next_step(trials)
    progress.trials = len(trials)
    if batch is None:
        progress.status = Status.DONE
        return
    purpose = outer.trials_purpose(sensor.experiment)
    progress.queue = [purpose(setup) for setup in batch.setups]
    progress.pace.trials_left = batch.trials_left


def conclude(runs: Sequence[SensorRun], definition: Verified, lines: list[str]) -> None:
    """Tell each sensor's answer. Raises unless the score holds on all."""
    folder = runs[0].sensor.folder.path.parent
    with suppress(OSError):
        owner.unlock_folder(folder.parent)
    answers = {run.sensor.name: _answer(run, definition) for run in runs}
    for name, answer in answers.items():
        lines += ("", *map(printable, _told(name, answer)))
    document = json.dumps({"verified": str(definition.folder.path), "sensors": answers}, indent=2) + "\n"
    for file in filter(None, (definition.option("report"), folder / "verification.json")):
        Path(file).write_text(document, encoding="utf-8")
    if definition.option("results_dir"):
        lines += ("", f"The trials are in {folder}")
    if others := [f"{name}: {each['answer']}" for name, each in answers.items() if each["answer"] != "holds"]:
        raise FactorbenchError(f"Not verified. {'; '.join(others)}.")


def _answer(run: SensorRun, definition: Verified) -> dict[str, Any]:
    sensor, progress, status = run.sensor, run.progress, run.journal.status()
    retest, trials = definition.retest(sensor.experiment, sensor.name), sensor.folder.trials(sensor.experiment)
    finding = retest.finding(trials)
    absent = [
        f"{sensor.experiment.controls[i].label} cannot be set: {why}" for i, why in sensor.left_out_controls.items()
    ]
    if finding.answer != "does not hold" and (doubts := [*filter(None, [progress.set_aside]), *absent]):
        finding = replace(finding, answer="cannot tell", reason=doubts[0])
    elif finding.answer != "does not hold" and not progress.done:
        finding = Finding("cannot tell", "it was stopped")
    lacks = status.get("lacks")
    if finding.answer != "does not hold" and lacks and (status["lost_since_apply"] or definition.option("applied")):
        reason = f"the sensor {'has lost' if status['lost_since_apply'] else 'lacks'} advised settings"
        finding = replace(finding, answer="does not hold", reason=reason)
    if finding.answer == "holds" and progress.troubles:
        finding = replace(finding, answer="cannot tell", reason="a device is not as it was found")
    return asdict(finding) | {
        "response": sensor.experiment.response.column,
        "promised": retest.score,
        "condition": definition.verdict.condition,
        "trials": len(trials),
        "lacks": lacks,
        "service": sensor.experiment.workload.unit,
        "changed": list(_changes(definition.facts_of(sensor.name), _present_facts(sensor))),
        "troubles": [sensor.public(trouble) for trouble in progress.troubles],
    }


def _present_facts(sensor: Sensor) -> dict[str, Any]:
    """Without the files that the advice itself changes."""
    facts, varied = read_json(sensor.folder.facts_file), used_by(sensor.experiment).varied
    return facts | {"checksums": {path: own for path, own in facts.get("checksums", {}).items() if path not in varied}}


def _changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    def flat(facts: Mapping[str, Any]) -> dict[str, Any]:
        generator = {f"the generator's {key}": value for key, value in (facts.get("generator") or {}).items()}
        return {key: facts[key] for key in _FACTS if key in facts} | generator

    yield from device_state.changes(then, now)
    old, new = flat(then), flat(now)
    yield from (f"{key}: {old[key]} -> {new[key]}" for key in old if key in new and old[key] != new[key])
    old, new = (facts.get("files") or {} for facts in (then, now))
    # The run also had the files of other levels, so only those of a folder can have come or gone.
    folders = {Path(name).parts[0] for name in old if "/" in name} & {Path(name).parts[0] for name in new}
    names = sorted(name for name in old | new if name in old.keys() & new or Path(name).parts[0] in folders)
    if differing := [name for name in names if old.get(name) != new.get(name)]:
        yield f"the content of {some(differing)}"


def _told(name: str, answer: Mapping[str, Any]) -> Iterator[str]:
    where = ", ".join(f"{key} = {as_text(level)}" for key, level in answer["condition"].items())
    opening = {"holds": "The verdict holds", "does not hold": "The verdict does not hold", "cannot tell": "Cannot tell"}
    under = f" with {where}" if where else ""
    yield f"{name}: {opening[answer['answer']]}{under}: {answer['reason'].rstrip('.')}."
    if answer["score"] is not None:
        low, high = answer["worse_by"]
        yield (
            f"  With the advice, {answer['response']} is {answer['score']:.4g} in {answer['trials']} trials, and was "
            f"{answer['promised']:.4g}: worse by {low:.3g} to {high:.3g} (90% interval; negative is better)."
        )
    if answer["lacks"]:
        yield f"  The sensor does not have the advised settings: {'; '.join(answer['lacks'])}."
        yield "  verify sets them only for its trials. `factorbench apply` sets them."
    elif answer["lacks"] is not None and answer["service"]:
        yield f"  The sensor has the advised settings, and {answer['service']} runs with them."
    elif answer["lacks"] is not None:
        yield "  The sensor has the advised device settings. How you start the workload is not checked."
    if answer["lacks"] is not None:
        yield f"  Changed since the run: {'; '.join(answer['changed']) or 'nothing that is recorded'}."
    yield from (f"  {trouble}" for trouble in answer["troubles"])
