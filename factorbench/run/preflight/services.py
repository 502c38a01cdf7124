"""The workload that the sensor's owner runs: read it where the experiment names its unit, and else keep clear of it."""

from dataclasses import dataclass, replace

from factorbench.analysis.design import duration
from factorbench.device.agent import Reply, Request, Shell, ask
from factorbench.device.reading import Reading
from factorbench.errors import FactorbenchError
from factorbench.experiment.loading import Loaded
from factorbench.experiment.parsing import study_of
from factorbench.results.durations import Durations, Overheads
from factorbench.run.preflight.programs import CHECKS_S
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun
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


def read_installed(run: SensorRun, shell: Shell, interface: str) -> None:
    """Give the sensor's workload what is read of its unit."""
    sensor, workload = run.sensor, run.sensor.experiment.workload
    if workload.type == "suricata":
        _refuse_another(sensor, shell, interface)
    read = workload.as_installed(Reading(shell, sensor.silence_s + CHECKS_S), sensor.configured_port(interface))
    experiment = sensor.experiment.model_copy(update={"workload": workload.installed_like(read)})
    run.sensor = replace(sensor, experiment=experiment)


def with_installed(loaded: Loaded, read: Workload) -> Loaded:
    """The experiment's file holds only the unit's name."""
    if not read.unit:
        return loaded
    workload = loaded.experiment.workload.installed_like(read)
    found = workload.model_dump(mode="json", include={"installed", "cpus"}, exclude_none=True)
    public = {**loaded.public, "workload": loaded.public["workload"] | found}
    return replace(loaded, experiment=loaded.experiment.model_copy(update={"workload": workload}), public=public)


def announce(run: SensorRun) -> None:
    sensor, experiment = run.sensor, run.sensor.experiment
    if not experiment.workload.unit:
        return
    overheads = Overheads.of_newest_run(sensor.folder.path.parents[2], sensor.folder_name, experiment)
    length = duration.in_words(Durations.expected(experiment, overheads).total_s(study_of(experiment, sensor.left_out)))
    loading = "" if overheads.measured_in else ", and the time that its rules take to load for each set-up"
    run.journal.say(f"{experiment.workload.unit} is off duty until the run ends: about {length}{loading}.")


def _refuse_another(sensor: Sensor, shell: Shell, interface: str) -> None:
    """It would take its share of the CPU, and log the test's alerts among the real ones."""
    unit = sensor.experiment.workload.unit
    for other in running_in(ask(shell, sensor.lease, Request(sensor.lease).add("report_suricatas"), sensor.silence_s)):
        if not other.reads_test_port or (unit and other.unit in (unit, f"{unit}.service")):
            continue
        named = f"{other.unit}, process {other.pid}" if other.unit else f"process {other.pid}"
        mend = "Stop it for the run"
        if other.unit and not unit:
            mend += f", or write `service: {other.unit}` under `workload` to have it measured"
        raise FactorbenchError(f"another Suricata ({named}) is capturing on {interface}, the test port. {mend}.")
