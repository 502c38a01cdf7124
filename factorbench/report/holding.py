"""How far a result reaches: the load that it was measured under, whether a buffer carried it, and the soak."""

import math
from collections.abc import Callable, Iterable, Sequence

from factorbench.analysis.bit_rate import both_ways, frame_bytes, in_mbps, mbps_text
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.report import bottleneck, wording
from factorbench.report.wording import number, sentence
from factorbench.results.record import Record
from factorbench.traffic.base import Traffic

MENDS = {
    "backlog": "lower the load, or look for levels that cost less per packet. A larger buffer only delays the loss.",
    "heat": "cool the board better or lower the load, and soak it again.",
    "memory": "give the workload smaller buffers or less to remember, and soak it again.",
    "disk": "write less, or to a larger or faster disk, and soak it again.",
    "unknown": "read the soak's plots in the report, and soak it again at a lower load.",
}
"""What to do about a soak that gave way, by its cause."""

# A buffer hides drops from all of these.
_DROP_METRICS = (
    *("loss_pct", "processed", "missed_alerts", "kernel_drops", "kernel_drops_per_s"),
    *("nic_drops", "nic_drops_pct", "nic_drops_per_s"),
)
_CLEAR_POINTS = 2
_FULL_BUFFER_LOSS_PCT = 0.5


def load(record: Record, levels: Sequence[Levels]) -> str:
    """The sensor, the rate and the trials' length at these levels: as asked for, or else as measured."""
    assert record.experiment
    experiment = record.experiment
    if not experiment.has_traffic:
        seconds = record.rows.get("wall_s", record.rows["trial"][:0]).dropna()
        length = f", in trials of about {number(seconds.median(), 2)} s" * bool(len(seconds))
        return f"Measured on {record.name} with no traffic{length}."
    distinct = {tuple(each.items()): each for each in levels}.values()
    asked = [(experiment.traffic_at(each), record.means(record.measured_at(each))) for each in distinct]
    if experiment.response_is_searched:
        lengths = _span(experiment.search_options.trial_s(traffic) for traffic, _ in asked)
        return f"Measured on {record.name} by rate searches, in trials of {lengths} s."
    pps = _span(_pps(traffic, means) for traffic, means in asked)
    mbps = _span((_mbps(traffic, means) for traffic, means in asked), mbps_text)
    if pps and mbps:
        rate = f"at {pps} pps ({mbps} Mbit/s)"
    else:
        rate = f"at {pps} pps" if pps else f"at {mbps} Mbit/s" if mbps else f"under {experiment.traffic.type}"
    lengths = _span(traffic.seconds or _seconds(means) for traffic, means in asked)
    if experiment.response_is_rule_count:
        lengths = _span(experiment.search_options.trial_s(traffic) for traffic, _ in asked)
    return f"Measured on {record.name} {rate}{f', in trials of {lengths} s' * bool(lengths)}."


def rate(record: Record, levels: Levels) -> str:
    """Such as " at 47 Mbit/s". Empty where the rate is not known."""
    assert record.experiment
    traffic, means = record.experiment.traffic_at(levels), record.means(record.measured_at(levels))
    if mbps := _mbps(traffic, means):
        return f" at {mbps_text(mbps)} Mbit/s"
    return f" at {pps:,.0f} pps" if (pps := _pps(traffic, means)) else ""


def _pps(traffic: Traffic, means: dict[str, float]) -> float:
    return traffic.pps or round(means.get("offered_pps", 0))


def _mbps(traffic: Traffic, means: dict[str, float]) -> float | None:
    return getattr(traffic, "mbps", None) or in_mbps(_pps(traffic, means), frame_bytes(means))


def _seconds(means: dict[str, float]) -> float | None:
    return float(f"{means.get('sent', 0) / means['offered_pps']:.3g}") if means.get("offered_pps") else None


def _span(values: Iterable[float | None], text: Callable[[float], str] = "{:,.10g}".format) -> str:
    known = sorted(filter(None, values))
    return " to ".join(dict.fromkeys(map(text, known[:1] + known[-1:])))


def disk(record: Record, verdict: Verdict) -> list[str]:
    """A sentence where the disk is what limits the advice, or else none."""
    means = record.means(record.measured_at(verdict.condition | verdict.best))
    return [f"The disk is the limit: {suspect.evidence}." for suspect in bottleneck.slow_disk(means)]


def backlog(record: Record, verdict: Verdict) -> list[str]:
    """A sentence where the advice loses clearly more under lasting load than its trials show, or else none."""
    if not (record.experiment and record.experiment.response.metric in _DROP_METRICS):
        return []
    rows = record.measured_at(verdict.condition | verdict.best)
    hidden = (record.by_setup(rows, "sustained_loss_pct") - record.by_setup(rows, "loss_pct")).dropna()
    if not hidden.mean() > max(_CLEAR_POINTS, 2 * hidden.std() / max(1, len(hidden)) ** 0.5):
        return []
    means = record.means(rows)
    excess = means.get("offered_pps", 0) - means.get("processed_pps", 0)
    burst = "A buffer holds the excess as a backlog"
    if excess > 0 and means.get("backlog_packets"):
        bound = "about" if means["loss_pct"] > _FULL_BUFFER_LOSS_PCT else "at least"
        burst = f"A buffer absorbs a burst of {bound} {number(means['backlog_packets'] / excess, 2)} s at this rate"
    baseline = record.means(record.measured_at(verdict.condition | verdict.baseline_levels)).get("sustained_loss_pct")
    against = f", against {number(baseline)}% at the baseline" * (verdict.gain_confirmed and baseline is not None)
    return [f"{burst}; the sustained loss is {number(means['sustained_loss_pct'])}%{against}."]


def is_soaked(record: Record, verdict: Verdict) -> bool:
    """Under conditions, the verdict's top level is that of the first."""
    return record.soak is not None and verdict is record.verdicts[0]


def gave_way_pps(record: Record, verdict: Verdict) -> float:
    """The rate of a soak of this verdict that failed. Infinite where none did, or its rate is not known."""
    if not (record.soak and record.experiment and is_soaked(record, verdict)) or record.soak.held is not False:
        return math.inf
    levels = verdict.condition | verdict.best
    means = record.means(record.measured_at(levels))
    return record.soak.pps or _pps(record.experiment.traffic_at(levels), means) or math.inf


def soak(record: Record) -> list[str]:
    """One sentence or a few, as one text. None where there was no soak."""
    if (own := record.soak) is None:
        return []
    length = f"{own.seconds:,.10g} s" + (f" at {both_ways(own.pps, own.frame_bytes)}" if own.pps else "")
    if own.held is None:
        return [f"The soak of {length} could not be made, so only short trials back this: {sentence(own.reason)}"]
    promised = f", where the short trials promised {number(own.promised)}" * (own.promised is not None)
    found = f"{wording.labelled(own.metric)} was {number(own.score)}{promised}"
    if own.held:
        return [f"The result held through a soak of {length}: {found}."]
    found = f"a soak of {length} failed" if own.score is None else f"in a soak of {length}, {found}"
    when = "" if own.at_s is None else f" after {own.at_s:,.4g} s" if own.at_s < 1000 else f" after {own.at_s:,.0f} s"
    cause = "for no cause that was sampled" if own.cause == "unknown" else f"because of {own.cause}"
    return [f"Not sustained: {found}. It gave way{when}, {cause}. {own.detail and sentence(own.detail)}".strip()]
