"""How the sensors of a run share their generators and wait for each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from factorbench.analysis.rate_search import VALIDATION_FACTOR
from factorbench.experiment.factors import Factor
from factorbench.run.searches import search_of
from factorbench.run.state import Sensor

_SLACK_S = 20.0
_START_S = 2.0
"""What each other sensor may add to a wait, when there are fewer forks than sensors."""


def schedule(sensors: Sequence[Sensor]) -> dict[str, Any]:
    """Set each sensor's turn and patience. Returns the hosts to call before and after each trial's traffic."""
    sensors = [sensor for sensor in sensors if sensor.active]
    sharing = defaultdict(list)
    for sensor in sensors:
        sharing[_shared_part(sensor, sensors)].append(sensor)
    for group in sharing.values():
        for place, sensor in enumerate(group):
            sensor.turn = (place, len(group))
    longest = max(map(_longest_trial_s, sensors), default=0)
    longest_command = max((getattr(sensor.experiment.workload, "timeout", 0) for sensor in sensors), default=0)
    for sensor in sensors:
        others = max((_slowest_start_s(other) for other in sensors if other is not sensor), default=0)
        sensor.patience_s = sending_deadline_s(longest) + others + _START_S * len(sensors) + _SLACK_S
        waits = len(sensors) * sensor.patience_s + longest_command + 4 * sensor.experiment.recovery.wait
        lease = round(waits + sensor.seat.lease_s)
        sensor.seats = {device: replace(seat, lease_s=lease) for device, seat in sensor.seats.items()}
    calls = [
        {"host": host, "device": device, "wait": False}
        for device in ("router", "generator")
        for host in sorted({sensor.seats[device].host for sensor in sensors if device in sensor.seats})
    ]
    # The last generator is waited for in the call that starts it, which saves a round trip.
    sends = calls[:-1] + [call | {"wait": True} for call in calls[-1:]]
    return {"sends": sends, "gathers": calls[-2::-1]}


def sending_deadline_s(seconds: float) -> float:
    """Long enough for a generator at half its rate to finish and say so."""
    return 2 * seconds + 15


def _shared_part(sensor: Sensor, sensors: Sequence[Sensor]) -> tuple[str, ...]:
    """Sensors with the same answer cannot have traffic at the same time."""
    if sensor.port is None:
        return ("sensor", sensor.name)
    for device in ("router", "generator"):
        seat = sensor.seats.get(device)
        if seat and any(_varies_whole_device(s, device) and s.seats[device].host == seat.host for s in sensors):
            return (device, seat.host)
    return ("port", sensor.seats["generator"].host, sensor.port.interface)


def _varies_whole_device(sensor: Sensor, device: str) -> bool:
    return any(
        isinstance(change, Factor) and change.device == device and target.kind not in ("ethtool", "promisc")
        for change in sensor.changes
        for target in change.all_targets
    )


def _longest_trial_s(sensor: Sensor) -> float:
    experiment = sensor.effective
    if sensor.stock is None:
        return 0
    variants = experiment.traffic_variants()
    lengths = [] if experiment.response_is_searched else [traffic.longest_s(sensor.stock) for traffic in variants]
    if experiment.response_is_searched or experiment.rate_search:
        lengths += [VALIDATION_FACTOR * search_of(sensor, traffic).seconds for traffic in variants]
    return max(lengths)


def _slowest_start_s(sensor: Sensor) -> float:
    experiment = sensor.experiment
    cooling = experiment.recovery.wait if experiment.cool_down_c is not None else 0
    return experiment.workload.ready_timeout + experiment.recovery.silence + cooling
