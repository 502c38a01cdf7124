"""The workload that the sensor's owner runs: read it where the experiment names its unit, and else keep clear of it."""

from dataclasses import dataclass

from factorbench.device.agent import Reply, Request, Shell, ask
from factorbench.device.reading import Reading
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import Experiment
from factorbench.run.preflight.programs import CHECKS_S
from factorbench.run.sensor import Sensor
from factorbench.workloads.base import Workload


@dataclass(frozen=True)
class Running:
    pid: str
    unit: str
    reads_test_port: bool


def running_in(reply: Reply) -> list[Running]:
    """From the answer to `report_suricatas`."""
    found = ((key.partition(".")[2], text.partition(" ")) for key, text in reply.items() if key.startswith("suricata."))
    return [Running(pid, unit, reads == "yes") for pid, (reads, _, unit) in found]


def as_installed(sensor: Sensor, shell: Shell, interface: str) -> Workload:
    """The experiment's workload, with what is read of its unit."""
    workload = sensor.experiment.workload
    if workload.type == "suricata":
        _refuse_another(sensor, shell, interface)
    return workload.as_installed(Reading(shell, sensor.silence_s + CHECKS_S), interface)


def with_workload(experiment: Experiment, workload: Workload) -> Experiment:
    return experiment.model_copy(update={"workload": experiment.workload.installed_like(workload)})


def _refuse_another(sensor: Sensor, shell: Shell, interface: str) -> None:
    """It would take its share of the CPU, and log the test's alerts among the real ones."""
    unit, request = sensor.experiment.workload.unit, Request(sensor.lease).add("report_suricatas")
    if unit:
        request.add("run", "own", "systemctl", "show", "--property=Id", "--property=MainPID", "--", unit)
    reply = ask(shell, sensor.lease, request, sensor.silence_s)
    own = reply.get("own", "").splitlines()
    for other in running_in(reply):
        if not other.reads_test_port or f"Id={other.unit}" in own or f"MainPID={other.pid}" in own:
            continue
        named = f"{other.unit}, process {other.pid}" if other.unit else f"process {other.pid}"
        mend = "Stop it for the run"
        if other.unit and not unit:
            mend += f", or write `service: {other.unit}` under `workload` to have it measured"
        raise FactorbenchError(f"another Suricata ({named}) is capturing on {interface}, the test port. {mend}.")
