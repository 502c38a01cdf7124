"""`replay_on_board`: the sensor is its own generator, and a veth pair stands in for the cable and both cards."""

from collections.abc import Iterable
from dataclasses import replace

from factorbench.device.agent import Request, Shell, ask, ask_each
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control, Factor
from factorbench.experiment.schema import Experiment
from factorbench.experiment.wiring import Wiring
from factorbench.fields import as_cpu_list, members
from factorbench.results.files import read_json, write_json
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

_RECEIVE_PATH = ("net.core.netdev_", "net.core.dev_weight", "net.core.rps_", "net.core.busy_")
"""The sysctls of a card's polling. A veth's packets take another way, so what helps them may not help a card's."""


def check(experiment: Experiment, host: str) -> None:
    for traffic in experiment.traffic_variants():
        if traffic.type != "tcpreplay" or getattr(traffic, "netmap", False) or traffic.needs_router:
            raise FactorbenchError(
                f"inventory: {host}: replay_on_board takes tcpreplay's traffic, with no netmap and no router. "
                "Change the traffic, or cable a generator to the sensor."
            )


def real_port(sensor: Sensor, shell: Shell, given: Wiring) -> str:
    """The name of the inventory's `capture_interface`, if it gives one. The port is only looked up."""
    if not given.capture_interface:
        return ""
    request = Request().add("use_interface", given.capture_interface)
    return ask_each(shell, [request], as_root=False, seconds=sensor.silence_s)[0].checked()["interface"]


def make_veth(run: SensorRun, shell: Shell) -> str:
    """Returns the name of its receiving end, which is the lease's interface from now on."""
    sensor, name = run.sensor, run.sensor.wiring.capture_interface
    assert name
    # The lease may still name an earlier pair, which is gone.
    request = Request(replace(sensor.lease, interface="")).add("apply_setting", "veth", name.removesuffix("-in"), "on")
    ask(shell, sensor.lease, request, sensor.silence_s)
    run.sensor = replace(sensor, leases={**sensor.leases, "sensor": replace(sensor.lease, interface=name)})
    return name


def keep_a_cpu(run: SensorRun, shell: Shell) -> None:
    sensor = run.sensor
    request = Request(sensor.lease).add("run", "cpus", "sed", "-n", "s/^Cpus_allowed_list://p", "/proc/self/status")
    allowed = ask(shell, sensor.lease, request, sensor.silence_s)["cpus"].strip()
    own, others = share_cpus(allowed, (workload.cpus for workload in sensor.effective.workload_variants()))
    run.sensor = replace(sensor, host=replace(sensor.host, generator_cpu=own, other_cpus=others))
    with sensor.writing():
        write_json(sensor.facts_file, read_json(sensor.facts_file) | {"generator_cpu": own})


def why_left_out(change: Control | Factor, port: str) -> str:
    """Empty for a change that bears on a replay on the board. `port` is the sensor's real one, if it has any."""
    if change.device != "sensor":
        return f"the board replays to itself, with no {change.device}"
    if change.knob == "pinned_threads":
        return "the board replays to itself, and a pinned thread could take the generator's core"
    # That knob keeps the workload off the core that takes the card's interrupts.
    is_of_the_card = change.knob == "cpus" or any(
        (target.sysctl or "").startswith(_RECEIVE_PATH)
        or (target.parameter and (target.parameter.on_interface or (port and target.parameter.touches(port))))
        for target in change.all_targets
    )
    return "the board replays to itself, so its network card is not in the packets' path" if is_of_the_card else ""


def share_cpus(allowed: str, pinnings: Iterable[str | None]) -> tuple[str, str]:
    """The generator's CPU and the others, or two empty texts where there is none to spare.

    It takes the first that no workload is pinned to. There it also does the kernel's receiving, as a card's interrupts
    mostly do on a board.
    """
    cpus = set(members(allowed))
    pinned = (set(members(each)) for each in pinnings if each)
    spare = cpus.difference(*(each for each in pinned if not each >= cpus))
    if len(cpus) < 2 or not spare:
        return "", ""
    return str(min(spare)), as_cpu_list(",".join(map(str, cpus - {min(spare)})))
