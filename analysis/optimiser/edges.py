"""Keeps the advice a margin away from any level past which the gain is lost or trials fail."""

import numpy as np

from factorbench.analysis.design.space import Floats, Mask, Points
from factorbench.analysis.optimiser.estimates import Estimates

# As shares of a factor's range.
_MARGIN = 0.04
_WIDEST_EDGE = 0.1
_IN_SIGHT = 0.25
_MOST_TO_GIVE_UP = 0.25
"""Of the gain, for the sake of a margin."""


def cleared(estimates: Estimates, point: Points) -> Points:
    """The point, with each changed level moved away from an edge beside it.

    The model rounds an edge off and takes the set-ups that fell off it for outliers, so this reads the trials.
    """
    space = estimates.space
    here, baseline = estimates.expected(np.array([point, space.baseline]))
    gain = baseline - here
    seen = np.vstack([estimates.points, estimates.failures])
    noise = float(
        estimates.model.warp.undo(estimates.model.mean(point[None]) + np.sqrt(estimates.model.noise))[0] - here
    )
    fell = np.append(estimates.levelled_costs, np.full(len(estimates.failures), np.inf)) > here + max(
        gain / 2, 3 * noise
    )
    for place in space.movable if gain > 0 else ():
        positions = space.axes[place].positions
        if positions is None or point[place] == space.baseline[place]:
            continue
        # Only set-ups whose other levels are good say anything about this factor.
        aligned = np.where(np.arange(len(point)) == place, point, seen)
        telling = (estimates.expected(aligned) < here + gain / 4) & space.allows(aligned)
        line = space.line(point, place)
        usable = estimates.proven.allows(line) & (estimates.expected(line) < here + _MOST_TO_GIVE_UP * gain)
        usable &= estimates.breach_price(line) <= estimates.breach_price(point[None]) + 1e-9
        usable[point[place]] = True
        short = np.zeros(len(line))
        for way in (1, -1):
            offsets = way * (positions - positions[point[place]])
            short = np.maximum(short, offsets - _safe_until(offsets[seen[telling, place]], fell[telling]))
        point = line[np.lexsort((space.axes[place].distances[point[place]], np.where(usable, short, np.inf)))[0]]
    return point


def _safe_until(offsets: Floats, fell: Mask) -> float:
    """How far the level may go in the direction of the offsets. Infinite where no edge is in sight."""
    offsets, fell = offsets[offsets > -_WIDEST_EDGE], fell[offsets > -_WIDEST_EDGE]
    falls = np.unique(offsets[fell & (offsets < _IN_SIGHT)])
    # An edge has mostly falls just beyond it and further on. An outlier has not, nor has the foot of a long slope.
    falls_just_beyond = [fell[(offsets >= each) & (offsets < each + _WIDEST_EDGE)].mean() for each in falls]
    support = np.array([2 * fell[offsets >= each].sum() - (offsets >= each).sum() for each in falls])
    support = support * (np.array(falls_just_beyond) >= 0.5)
    if max(support, default=0) < 2:
        return np.inf
    edge = falls[np.argmax(support)]
    first_fall = falls[falls >= edge - _WIDEST_EDGE].min()
    # An edge that moves between set-ups shows as falls mixed with passes, and may move as far again.
    passes = offsets[~fell & (offsets < edge + _WIDEST_EDGE)]
    wavering = passes.max(initial=first_fall) - first_fall
    return float(first_fall - min(_MARGIN + wavering / 4, _WIDEST_EDGE))
