"""Around the survey of `factorbench suggest`: check the request, then find the sensor's knobs and write the file."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from factorbench.analysis.study import Level, as_text
from factorbench.device import leases
from factorbench.device.agent import Lost, Request, Shell, ask, ask_each, upload
from factorbench.errors import FactorbenchError
from factorbench.experiment import knobs
from factorbench.experiment.baselines import with_baselines
from factorbench.experiment.factors import Factor
from factorbench.fields import as_switch, suggestion
from factorbench.jobs import TrialFailed
from factorbench.results.files import read_json, write_text
from factorbench.run.preflight.claiming import leave_out_card, leave_out_lacking
from factorbench.run.preflight.inspecting import read_baselines
from factorbench.run.preflight.on_board import make_veth
from factorbench.run.preflight.programs import CHECKS_S
from factorbench.run.preflight.services import running_in
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
from factorbench.workloads import WORKLOADS

SURVEY = Path(knobs.__file__).with_name("survey.yml")


def check(hosts: Sequence[str], workload: str, output: Path) -> None:
    if len(hosts) > 1:
        raise FactorbenchError(f"An experiment is suggested for one sensor. Name it with -l: {', '.join(hosts)}.")
    if workload not in WORKLOADS:
        raise FactorbenchError(f"workload: unknown type '{workload}'. {suggestion(workload, WORKLOADS)}")
    _check_output(output)


def running_unit(host: str, shell: Shell) -> str:
    """Of the Suricata that the sensor runs. Empty if it runs none, or none that systemd has started."""
    try:
        reply = ask_each(shell, [Request().add("report_suricatas")], as_root=True, seconds=CHECKS_S)[0].checked()
    except (Lost, TrialFailed) as error:
        raise FactorbenchError(f"{host} cannot be reached: {error.args[-1]}") from None
    units = sorted({running.unit for running in running_in(reply) if running.unit})
    if len(units) > 1:
        choice = f"""-e '{{"workload": {{"type": "suricata", "service": "{units[0]}"}}}}'"""
        raise FactorbenchError(f"{host} runs Suricata as {' and '.join(units)}. Name one of them, as in {choice}")
    return units[0] if units else ""


def may_stop(unit: str, flag: Level | None, answer: str) -> bool:
    if flag is not None:
        try:
            return as_switch(flag)
        except ValueError as error:
            raise FactorbenchError(f"suggest_stop_service: {error}") from None
    if answer.strip().lower() not in ("y", "yes"):
        raise FactorbenchError(
            f"{unit} was left running, and nothing was measured. --stop-service (suggest_stop_service=true) stops it "
            "for the survey. With --keep-service, made-up rules are measured beside it, on another port."
        )
    return True


def _check_output(output: Path) -> None:
    if output.exists() and not (output.is_file() and output.stat().st_size == 0):
        raise FactorbenchError(f"{output} exists, so nothing was written. Move it, or name another file.")
    if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise FactorbenchError(f"{output.parent} is not a folder that can be written to. Name another file.")


def write(run: SensorRun, shell: Shell, output: Path, options: Iterable[str]) -> None:
    """`options` are those that a later command needs to reach the sensor."""
    # Imported late, like the log's writer: it brings in pandas.
    from factorbench.report.suggestion import Survey

    sensor = run.sensor
    survey = Survey.read(sensor.folder)
    try:
        offered, left_out = _knobs_on(sensor, shell, knobs.likeliest(sensor.experiment.workload.type, survey.suspects))
    except (Lost, TrialFailed) as error:
        raise FactorbenchError(f"{sensor.name}: its knobs could not be read: {error.args[-1]}") from None
    run.lines.append("")
    for why in dict.fromkeys(left_out.values()):
        run.journal.say(f"left out {', '.join(name for name in left_out if left_out[name] == why)}: {why}")
    text = survey.experiment_text(offered)
    _check_output(output)
    write_text(output, text)
    command = ["factorbench", "run", *options, "-l", sensor.name]
    run.lines += ("", text, f"Wrote {output}. To run it:", f"  {shlex.join([*command, str(output)])}")


def _knobs_on(sensor: Sensor, shell: Shell, names: Iterable[str]) -> tuple[list[Factor], dict[str, str]]:
    """Those that the sensor can set and does not have at their better level already, and why the others are not."""
    measured = read_json(sensor.folder.frozen_file)["measured"]
    factors = {name: Factor.model_validate({"knob": name}, context={"measured": measured}) for name in names}
    experiment = sensor.experiment.model_copy(update={"factors": tuple(factors.values())})
    lease, seconds = sensor.lease, sensor.silence_s
    trial = SensorRun(replace(sensor, experiment=experiment))
    leases.claim(shell, lease, leases.probe(shell, Path(lease.folder).name, seconds), sensor.name, seconds)
    try:
        interface = read_json(sensor.facts_file).get("interface", "")
        if sensor.replays_on_board:
            leave_out_card(trial, sensor.host.real_port)
            interface = make_veth(trial, shell)
        files = [replace(file, name=f"work/{file.name}") for file in sensor.experiment.workload.uploads()]
        ask(shell, lease, upload(shell, lease, files, "sensor", seconds + CHECKS_S), seconds)
        found = read_baselines(trial.sensor, shell, interface)
        experiment, incomparable = with_baselines(experiment, found, measured)
        for factor in experiment.factors:
            # A run would try the other direction, which is no advice.
            if factor.high != factors[factor.name].high:
                incomparable[factor.name] = f"it is at {as_text(factor.screened[0])} already"
        trial.sensor = replace(trial.sensor, experiment=experiment)
        leave_out_lacking(trial, shell, incomparable)
    finally:
        leases.leave(shell, lease, seconds)
    return trial.sensor.factors, dict(trial.sensor.left_out)
