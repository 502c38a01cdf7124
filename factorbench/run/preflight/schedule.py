"""How the sensors of a run share their generators and wait for each other."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from factorbench.analysis.rate_search import VALIDATION_FACTOR
from factorbench.run.sensor import Sensor, Turn
from factorbench.run.state import SensorRun

_WAITS_IN_A_TRIAL = 2
"""For the traffic to be sent, and for the workload to be stopped."""


def schedule(runs: Sequence[SensorRun], *, is_free: bool, forks: int) -> None:
    """Set each sensor's `Turn`. `is_free` is whether the loops run under the free strategy."""
    runs = [run for run in runs if run.active]
    sensors = [run.sensor for run in runs]
    ports = [_shared_part(sensor, sensors) for sensor in sensors]
    sharing = Counter(ports)
    at_own_pace = len(sensors) <= 1 or (is_free and len(sensors) <= forks)
    held_up_s = 0.0
    if not at_own_pace:
        held_up_s = _WAITS_IN_A_TRIAL * math.ceil(len(sensors) / forks) * max(map(_longest_task_s, sensors))
    if len(sensors) > forks:
        runs[0].lines.append(
            f"{len(sensors)} sensors share {forks} forks, and will wait for each other. "
            f"To go faster, add --forks {len(sensors)}."
        )
    for run, port in zip(runs, ports, strict=True):
        turn = Turn(at_own_pace=at_own_pace, held_up_s=held_up_s)
        if sharing[port] > 1:
            turn = replace(turn, port=port, sharing=sharing[port], lasts_a_setup=_has_tasks_on_the_way(run.sensor))
        run.sensor = replace(run.sensor, turn=turn)


def _shared_part(sensor: Sensor, sensors: Sequence[Sensor]) -> str:
    """Sensors with the same answer cannot have traffic at the same time."""
    if sensor.generator is None:
        return f"sensor {sensor.name}"
    for device in ("router", "generator"):
        lease = sensor.leases.get(device)
        if lease and any(
            _varies_whole_device(s, device) and s.leases[device].machine == lease.machine for s in sensors
        ):
            return f"{device} {lease.machine}"
    return f"port {sensor.leases['generator'].machine} {sensor.generator.port.interface}"


def _has_tasks_on_the_way(sensor: Sensor) -> bool:
    return any(target.tasks for factor in sensor.factors if factor.device != "sensor" for target in factor.all_targets)


def _varies_whole_device(sensor: Sensor, device: str) -> bool:
    return any(
        not (target.parameter and target.parameter.on_interface)
        for change in sensor.factors
        if change.device == device
        for target in change.all_targets
    )


def _longest_trial_s(sensor: Sensor) -> float:
    experiment = sensor.effective
    if sensor.generator is None:
        return 0
    variants = experiment.traffic_variants()
    options = sensor.generator.options
    lengths = [] if experiment.response_is_searched else [traffic.longest_s(options) for traffic in variants]
    if experiment.response_is_searched or experiment.rate_search or experiment.searches_rules:
        lengths += [VALIDATION_FACTOR * experiment.search_options.trial_s(traffic) for traffic in variants]
    return max(lengths)


def _longest_task_s(sensor: Sensor) -> float:
    """For how long one task of this sensor can keep a fork, or the other sensors, waiting."""
    experiment = sensor.experiment
    # A wait for a lost sensor, for a reboot, or for the CPU to cool.
    waiting_s = experiment.recovery.wait + experiment.recovery.silence + experiment.workload.ready_timeout
    command_s = 0 if experiment.has_traffic else getattr(experiment.workload, "timeout", 0)
    return waiting_s + max(_longest_trial_s(sensor), experiment.soak or 0, command_s)
