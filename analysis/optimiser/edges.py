"""Keeps the advice a margin away from any level past which the gain is lost or trials fail.

The model of the response rounds such an edge off, and takes the set-ups that fell off it for outliers. So this reads
the trials: along one factor, it weighs every place and width that an edge may have against there being none.
"""

import numpy as np
from scipy.special import expit

from factorbench.analysis.design.space import Floats, Mask, Points, Space
from factorbench.analysis.optimiser.estimates import Estimates

_PRICE = 20.0
"""Of falling off for certain, in gains. It is high because few trials show how far an edge's tail reaches."""
MOST_TO_GIVE_UP = 0.3
"""Of the gain, for the sake of a margin."""
# As shares of a factor's range. The chance of a fall is logistic, which has a long tail.
_PLACES = np.linspace(0, 1, 101)
_WIDTHS = np.array([0.004, 0.008, 0.015, 0.025, 0.04])
_STRAY = 0.04
"""The share of set-ups that are on the wrong side for another reason."""
_ODDS = 0.2
"""For an edge on one side of one factor, before any trial."""


def cleared(estimates: Estimates, point: Points, space: Space) -> Points:
    """The point, with one changed level moved within `space` away from an edge, if that is worth what it costs."""
    here, baseline = estimates.expected(np.array([point, space.baseline]))
    if (gain := baseline - here) <= 0:
        return point
    failures = estimates.tally.points.repeat(estimates.tally.failures.astype(np.int64), axis=0)
    seen, costs = np.vstack([estimates.points, failures]), np.append(estimates.levelled_costs, [np.inf] * len(failures))
    noise = estimates.model.warp.undo(estimates.model.mean(point[None]) + np.sqrt(estimates.model.noise))[0] - here
    fell = costs > here + max(gain / 2, 3 * noise)
    best, benefit = point, 0.0
    for place in space.movable:
        positions = space.axes[place].positions
        if positions is None or point[place] == space.baseline[place]:
            continue
        # Only set-ups whose other levels are good say anything about this factor.
        aligned = np.where(np.arange(len(point)) == place, point, seen)
        telling = (estimates.expected(aligned) < here + gain / 4) & (estimates.risk(aligned) < 0.5)
        at, own = positions[seen[telling, place]], positions[point[place]]
        falls = _fall_chances(at, fell[telling], own, positions) + _fall_chances(
            1 - at, fell[telling], 1 - own, 1 - positions
        )
        line = space.line(point, place)
        # Beside an edge the model's rounding makes a level further in look better than it is.
        given_up = np.maximum(estimates.expected(line) - here, 0) / gain + space.axes[place].distances[point[place]] / 2
        usable = space.allows(line) & (given_up < MOST_TO_GIVE_UP)
        usable &= estimates.breach_price(line) <= estimates.breach_price(point[None]) + 1e-9
        usable &= estimates.risk(line) <= estimates.risk(point[None]) + _STRAY
        benefits = np.where(usable, _PRICE * (falls[point[place]] - falls) - given_up, 0)
        if benefits.max() > benefit:
            best, benefit = line[benefits.argmax()], benefits.max()
    return best


def _fall_chances(at: Floats, fell: Mask, own: float, positions: Floats) -> Floats:
    """At each of the positions, over an edge that falls away upwards, from the set-ups around and above `own`."""
    near = at > own - 4 * _WIDTHS.max()
    at, fell = at[near], fell[near]
    if not fell.any():
        return np.zeros(len(positions))
    places, widths = (grid.reshape(-1, 1) for grid in np.meshgrid(_PLACES, _WIDTHS))
    chances = _STRAY + (1 - 2 * _STRAY) * expit((at - places) / widths)
    with_edge = np.log(np.where(fell, chances, 1 - chances)).sum(axis=1) + np.log(_ODDS / len(places))
    # With no edge, falls are scattered at some rate, or the gain fades over a long slope.
    rates = np.linspace(_STRAY, 1 - _STRAY, 12)[:, None]
    slopes = np.vstack([rates + 0 * at, expit((at - _PLACES[::9, None]) / (3 * _WIDTHS.max()))])
    without = np.log(np.where(fell, slopes, 1 - slopes)).sum(axis=1) - np.log(len(slopes))
    weights = np.exp(with_edge - np.logaddexp.reduce([*with_edge, *without]))
    return np.asarray(weights @ expit((positions - places) / widths))
