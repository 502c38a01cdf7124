"""Tells the set-ups that went wrong from those that show a real effect, for the model of the response."""

import numpy as np

from factorbench.analysis.design.space import Floats, Points, Space

OUTLIER_Z = 4.0
SMALLEST_NOISE = 1e-5


def kin(space: Space, points: Points, values: Floats) -> tuple[Points, Points]:
    """Two groupings of the set-ups that can vouch for one another. The first is of replicates.

    The second joins those that leave the most telling factor at its baseline. Where any change of it brings the whole
    gain, the search soon leaves them behind, and so few would pass for outliers.
    """
    replicates = np.unique(points, axis=0, return_inverse=True)[1]
    sides = [side for side in (points == space.baseline).T if 1 < side.sum() < len(side)]
    gaps = [abs(np.median(values[side]) - np.median(values[~side])) for side in sides]
    return replicates, np.where(sides[np.argmax(gaps)], len(points), replicates) if sides else replicates


def tamed(space: Space, points: Points, values: Floats) -> Floats:
    """Pulls in values so far out that they would set the scale for all the others, unless their kin agree."""
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    for which in kin(space, points, values):
        for group in np.flatnonzero(np.bincount(which) > 1):
            own = np.sort(values[which == group])
            low, high = min(low, own[len(own) // 2]), max(high, own[(len(own) - 1) // 2])
    return np.clip(values, low - 3 * (high - low), high + 3 * (high - low)) if high > low else values


def disagreement(which: Points, values: Floats) -> Floats:
    """The squared distance within which most others of a value's group lie. Infinite for one that is alone."""
    others = (which[:, None] == which) & ~np.eye(len(which), dtype=bool)
    distances = np.sort(np.where(others, (values[:, None] - values) ** 2, np.inf), axis=1)
    return np.asarray(distances[np.arange(len(which)), np.maximum(others.sum(axis=1) - 1, 0) // 2])


def wildness(inverse: Floats, weights: Floats, wild: Floats) -> Floats:
    """Judges each value by what all the others predict for it, and gives an outlier the variance that explains it."""
    precision = np.diag(inverse)
    misses = (weights / precision) ** 2
    expected = np.maximum(1 / precision - wild, SMALLEST_NOISE)
    scores = misses / expected
    # One outlier makes its neighbours look wild too, so only the worst newcomers are marked at each step.
    threshold = np.where(wild > 0, 0, 0.5 * scores[wild == 0].max(initial=0))
    return np.where(scores > np.maximum(threshold, OUTLIER_Z**2), misses - expected, 0.0)
