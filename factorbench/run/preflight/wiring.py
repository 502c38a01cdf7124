"""The light trial that checks a sensor's wiring before the night is spent.

It is judged by the port's counters, which no slow workload can lower, and a fault must show in every try.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from factorbench import samples
from factorbench.errors import FactorbenchError
from factorbench.jobs import Fault, Symptom, TrialFailed
from factorbench.results.files import read_json
from factorbench.run.sensor import Sensor
from factorbench.run.state import Purpose, Result, SensorRun
from factorbench.traffic.base import Traffic
from factorbench.workloads.base import Workload

_TRIES = 3
_LIGHT_PPS, _LIGHT_S, _LIGHT_RULES = 500, 1, 10
_FEW_STRAYS = 10
"""A port that has just come up sends about as many by itself."""
_TOLERATED_SHARE = 0.01
_SEARCHED_PPS = 10_000
"""Stands for the load where a search is still to find it."""


@dataclass(frozen=True)
class Link:
    """What is known of the way from the generator to the sensor."""

    sender: str
    receiver: str
    sender_mtu: int
    receiver_mtu: int
    planned_pps: float
    """The lowest load of the experiment."""
    is_addressed: bool = False
    may_lose: bool = False
    """The experiment changes something on the way that may keep packets from the sensor."""
    sees_all: bool = False
    """The workload captures every packet of the port."""


class Finding(NamedTuple):
    cause: str
    stops: bool = True
    is_certain: bool = False
    """Another try could not clear it."""


class WiringCheck(Purpose):
    MAY_FALL_SHORT = True
    BACKS_OFF = False
    SHARES_A_START = False

    def most_trials(self, sensor: Sensor) -> int:
        return _TRIES

    def traffic(self, run: SensorRun, planned: Traffic) -> Traffic:
        # The router lets everything pass, so that any loss is the wiring's.
        return planned.at_rate(_LIGHT_PPS, _LIGHT_S).model_copy(update={"drop_pct": None, "link_mbps": None})

    def workload(self, run: SensorRun, planned: Workload) -> Workload:
        # All the rules may take minutes, or be more than the sensor can load.
        return planned.with_rules(_LIGHT_RULES, 0) if planned.most_rules > _LIGHT_RULES else planned

    def record(self, run: SensorRun, result: Result) -> None:
        link = _link(run)
        finding: Finding | None
        if isinstance(result, TrialFailed):
            finding = judge_failure(result, link)
        else:
            assert run.attempt
            finding = judge(result, link, samples.length_s(run.attempt.texts["sampler"]))
        run.current.trials_made += 1
        # With no attempt the set-up failed, and a new one would count its tries from 0.
        may_try_again = run.attempt is not None and run.current.trials_made < _TRIES
        if finding and finding.stops and not finding.is_certain and may_try_again:
            return
        run.progress.wiring_checked = True
        run.end_setup()
        if finding and finding.stops:
            raise FactorbenchError(f"preflight: {finding.cause} To run all the same, write preflight: false.")
        if finding:
            run.journal.note(f"Preflight: {finding.cause}")


def _link(run: SensorRun) -> Link:
    sensor, experiment, generator = run.sensor, run.sensor.effective, run.sensor.generator
    assert generator
    facts, workload = read_json(sensor.facts_file), experiment.workload_at(sensor.baseline)
    rates = [_planned_pps(traffic, sensor) for traffic in experiment.traffic_variants()]
    settings = sensor.settings("sensor", sensor.baseline)
    is_deaf = any((setting.kind, setting.value) == ("promisc", "off") for _, setting in settings)
    on_the_way = [change for change in sensor.changes if change.device != "sensor"]
    return Link(
        sender=f"{sensor.leases['generator'].host}'s {generator.port.interface or 'port'}",
        receiver=f"{sensor.name}'s {facts.get('interface', 'port')}",
        sender_mtu=generator.options.mtu,
        receiver_mtu=facts.get("mtu", generator.options.mtu),
        planned_pps=min(rates),
        is_addressed=experiment.traffic.ADDRESSED,
        may_lose=is_deaf or any(target.tasks for change in on_the_way for target in change.all_targets),
        sees_all=workload.CAPTURES and not workload.is_filtered,
    )


def _planned_pps(traffic: Traffic, sensor: Sensor) -> float:
    assert sensor.generator
    options = sensor.generator.options
    if traffic.pps or sensor.experiment.response_is_searched or not (packets := traffic.packets_per_trial(options)):
        return traffic.pps or _SEARCHED_PPS
    return packets / (traffic.seconds or traffic.longest_s(options))


def judge_failure(failure: TrialFailed, link: Link) -> Finding:
    """A failure that is not the wiring's is left to the run's own trials."""
    if failure.symptom is Symptom.NO_LINK:
        cause = f"a dead link between {link.sender} and {link.receiver}: {failure.reason}."
        return Finding(f"{cause} Or the inventory names the wrong interface.", is_certain=True)
    if failure.fault == Fault.GENERATOR and link.is_addressed and failure.symptom is Symptom.UNREACHABLE:
        return Finding(
            f"the generator cannot reach the sensor ({failure.reason}). Check the cabling, any firewall, and that "
            "traffic_address is not on the wrong interface."
        )
    if failure.fault == Fault.GENERATOR and not link.is_addressed and link.receiver_mtu < link.sender_mtu:
        return Finding(f"{failure.reason}. {_mtu_cause(link)}", is_certain=True)
    return Finding(f"the wiring could not be checked, because the light trial failed: {failure.reason}", stops=False)


def judge(counts: Mapping[str, float], link: Link, sampled_s: float) -> Finding | None:
    """None when each packet sent arrived and was counted once."""
    if "rx_packets" not in counts:
        return None
    # The user's own generator may have ignored the light rate.
    sent = counts.get("sent", 0) if counts.get("offered_pps", math.inf) < 2 * _LIGHT_PPS else 0
    drops = counts.get("nic_drops", 0)
    counted = counts.get("processed", 0) + counts.get("kernel_drops", 0) if link.sees_all else 0
    # Some drivers refresh their counters late, and then the workload knows better.
    arrived = max(counts["rx_packets"] + drops, min(counted, sent))
    if arrived < (sent or 1) or (drops and link.receiver_mtu < link.sender_mtu):
        return Finding(_shortfall(sent, min(arrived - drops, sent), link), stops=not link.may_lose)
    # A conversation has packets of its own, and so has a generator that does not say how many it sent.
    if link.is_addressed or not sent:
        return None
    if counted > 1.5 * arrived:
        return Finding(
            f"the workload counted {counted:,.0f} packets where {arrived:,.0f} arrived. Each of its threads may be "
            "reading them all, or the sensor answers or forwards them."
        )
    if strays := max(0, counts["rx_packets"] - sent):
        return _strays(strays, sent, sampled_s, link)
    if link.sees_all and counted < 0.9 * sent and counts.get("drain_s", math.inf) < _LIGHT_S:
        return Finding(
            f"{sent:,.0f} packets arrived, and the idle workload counted {counted:,.0f}. Offloads (GRO, LRO) may merge "
            "them, or a filter such as XDP drop them. The rest will count as lost.",
            stops=False,
        )
    return None


def _shortfall(sent: float, arrived: float, link: Link) -> str:
    found = f"{arrived:,.0f} of {sent:,.0f} packets" if sent else "no packet"
    found += f" from {link.sender} arrived at {link.receiver}."
    if link.receiver_mtu < link.sender_mtu:
        return f"{found} {_mtu_cause(link)}"
    if arrived < max(1, _FEW_STRAYS * bool(sent)):
        return (
            f"{found} Both ports have a link, so capture_interface or send_interface likely names the wrong "
            "interface, or the cabling leads elsewhere."
        )
    return (
        f"{found} The load was light, so they were lost on the way: look for bad cabling, a switch with a smaller "
        "MTU, or one that does not forward a capture's frames because it has learnt both of their addresses."
    )


def _mtu_cause(link: Link) -> str:
    return f"The sensor's MTU is {link.receiver_mtu}, below the generator's {link.sender_mtu}. Make them the same."


def _strays(strays: float, sent: float, sampled_s: float, link: Link) -> Finding:
    if abs(strays - sent) <= _FEW_STRAYS:
        return Finding(
            f"each packet arrived at {link.receiver} twice. Look for a loop in the cabling, a mirror port that "
            "copies both directions, or other traffic at the same rate."
        )
    share = strays / sampled_s / link.planned_pps
    return Finding(
        f"other traffic reaches {link.receiver}: {strays:,.0f} stray packets in {sampled_s:.1f} s, or {share:.2%} of "
        "the load. They count as processed, and so hide as much loss. Silence their sender, or use a direct cable.",
        stops=strays >= _FEW_STRAYS and share > _TOLERATED_SHARE,
    )
