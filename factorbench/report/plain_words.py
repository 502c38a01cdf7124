"""A result as its reader would say it, for the responses that have such words. The metric's own name comes after."""

from factorbench.analysis.bit_rate import both_ways, frame_bytes
from factorbench.analysis.verdict import Verdict
from factorbench.report import holding
from factorbench.results.record import Record

_SAYINGS = {
    "loss_pct": "loses {}% of packets",
    "sustained_loss_pct": "loses {}% of packets",
    "alerts_lost_pct": "loses {}% of alerts",
    "cpu_us_per_packet": "takes {} microseconds of CPU for a packet",
    "max_rules": "carries {} rules",
    "max_pps": "holds {}",
}


def result(record: Record, verdict: Verdict, before: str, after: str) -> str:
    """Such as "it loses 12% of packets at 47 Mbit/s." Empty where there are no such words."""
    experiment, saying = record.experiment, _SAYINGS.get(record.study.response)
    if not (experiment and experiment.has_traffic and saying and verdict.baseline is not None):
        return ""
    levels = verdict.condition | verdict.best
    if experiment.response_is_searched:
        frame, load = frame_bytes(record.means(record.measured_at(levels))), ""
        before, after = both_ways(verdict.baseline, frame), both_ways(verdict.score or 0, frame)
    else:
        load = holding.rate(record, levels)
    if not verdict.gain_confirmed:
        return f"it {saying.format(before)}{load}."
    return f"it {saying.format(before)}{load}, and with the best levels it {saying.format(after)}."
