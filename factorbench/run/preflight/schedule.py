"""How the sensors of a run share their generators and wait for each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from factorbench.analysis.rate_search import VALIDATION_FACTOR
from factorbench.run.inner.sending import sending_deadline_s
from factorbench.run.sensor import Sensor, Turn
from factorbench.run.state import SensorRun

_SLACK_S = 20.0
_START_S = 2.0
"""What each other sensor may add to a wait, on a busy control host."""


def schedule(runs: Sequence[SensorRun]) -> None:
    """Set each sensor's turn and patience."""
    runs = [run for run in runs if run.active]
    sensors = [run.sensor for run in runs]
    sharing = defaultdict(list)
    for sensor in sensors:
        sharing[_shared_part(sensor, sensors)].append(sensor.name)
    longest = max(map(_longest_trial_s, sensors), default=0)
    longest_soak = max((sensor.experiment.soak or 0 for sensor in sensors), default=0)
    longest_command = max((getattr(sensor.experiment.workload, "timeout", 0) for sensor in sensors), default=0)
    for run, sensor in zip(runs, sensors, strict=True):
        group = sharing[_shared_part(sensor, sensors)]
        others = max((_slowest_start_s(other) for other in sensors if other is not sensor), default=0)
        patience_s = sending_deadline_s(longest) + others + _START_S * len(sensors) + _SLACK_S
        turn = Turn(group.index(sensor.name), len(group), patience_s, patience_s + sending_deadline_s(longest_soak))
        waits = (
            len(sensors) * (turn.soak_patience_s if longest_soak else patience_s)
            + longest_command
            + 4 * sensor.experiment.recovery.wait
        )
        leases = {name: replace(lease, seconds=round(waits + lease.seconds)) for name, lease in sensor.leases.items()}
        run.sensor = replace(sensor, leases=leases, turn=turn)


def _shared_part(sensor: Sensor, sensors: Sequence[Sensor]) -> tuple[str, ...]:
    """Sensors with the same answer cannot have traffic at the same time."""
    if sensor.generator is None:
        return ("sensor", sensor.name)
    for device in ("router", "generator"):
        lease = sensor.leases.get(device)
        if lease and any(
            _varies_whole_device(s, device) and s.leases[device].machine == lease.machine for s in sensors
        ):
            return (device, lease.machine)
    return ("port", sensor.leases["generator"].machine, sensor.generator.port.interface)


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


def _slowest_start_s(sensor: Sensor) -> float:
    experiment = sensor.experiment
    cooling = experiment.recovery.wait if experiment.cool_down_c is not None else 0
    return experiment.workload.ready_timeout + experiment.recovery.silence + cooling
