"""The load to tune under: one that the sensor, as it is, cannot hold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from factorbench.analysis.rate_search import Outcome

USUAL_OVERLOAD = 1.5
"""Of the lowest rate that was not held: enough for a gain to show, and near enough for tuning to win it back."""
_GENERATOR_SHARE = 0.9
"""Of the most that it sent. At its very limit it would miss the rate, and fail trials."""
MOST_TRIALS = 5
_CHANCE_LOSS_PCT, _LEAST_PPS, _NEAR = 5, 50, 1.3


class Found(NamedTuple):
    load_pps: int | None
    """None where every trial failed."""
    capacity_pps: float | None
    """None where the sensor held all that could be sent."""


def load_pps(lost_pps: float | None, most_sent_pps: float, overload: float = USUAL_OVERLOAD) -> int:
    """`lost_pps` is the lowest rate that was not held, or None where all were."""
    sendable = _GENERATOR_SHARE * most_sent_pps
    load = max(lost_pps, min(overload * lost_pps, sendable)) if lost_pps else sendable
    return math.ceil(float(f"{load:.3g}"))


def next_load(outcomes: Sequence[Outcome], line_pps: float, overload: float) -> float | Found:
    """The rate to try next, or the load. It goes by what the overloaded sensor gets through.

    The first trial is at the line's rate. A flood slows a sensor, so its capacity is then taken again near the load.
    """
    good = [outcome for outcome in outcomes if outcome.loss_pct is not None and outcome.offered_pps]
    has_more = len(outcomes) < MOST_TRIALS
    if not good:
        return line_pps if has_more else Found(None, None)
    most_sent, last = max(outcome.offered_pps or 0 for outcome in good), good[-1]
    is_lost = (last.loss_pct or 0) > _CHANCE_LOSS_PCT
    if not is_lost and len(good) == 1:
        return Found(load_pps(None, most_sent), None)
    capacity = max(_LEAST_PPS, (last.offered_pps or 0) * (1 - (last.loss_pct or 0) / 100))
    load = load_pps(capacity, most_sent, overload if is_lost else max(2, overload))
    is_near = len(good) > 1 and is_lost and load < _NEAR * last.pps and last.pps < _NEAR * load
    return load if has_more and not is_near else Found(load, capacity)
