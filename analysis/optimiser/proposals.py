"""The set-ups that are most worth measuring next, by the model."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
from scipy.special import ndtr, ndtri

from factorbench.analysis.design.space import Floats, Points, Space
from factorbench.analysis.optimiser.estimates import Estimates

_RANDOM = 200
_SHORTLIST = 40
_LEADERS = 6
_BASELINE_SETUPS = 3
_ROUGHNESS = 0.25
"""The doubt about an unfamiliar treatment, as a share of the gain."""
_CHARGE = 0.03
"""The price of changing one more factor, as a share of the gain."""
_STRIDE = 0.25
"""As a share of each factor's range."""
_NOT_ROUND = 0.4
"""What a set-up is worth at first if a level lies between two round ones."""
_ROUND_UNTIL = 36
"""Trials. From then on such levels count in full: the last of a memory lies between two doublings."""
_FORLORN = 0.04
"""A chance so slim is never worth a trial, however much would be gained."""
_QUANTILES = ndtri((np.arange(6) + 0.5) / 6) * 1.5

_PROMISING = "the largest expected improvement"
_DECISIVE = "most likely to change the advice"
_CHALLENGING = "tests the changes whose worth is in doubt"
TO_FIND_MORE = (_PROMISING,)
TO_BE_SURE = (_DECISIVE, _PROMISING, _DECISIVE)

Pick = tuple[Points, str]
"""A treatment, and why it is picked."""


def spread(estimates: Estimates, count: int, rng: np.random.Generator) -> Points:
    """Lays each factor evenly over its range (a Latin hypercube): screening saw only two levels.

    The set-ups go from half of that way to all of it, so that some work even where little fits in the memory.
    """
    space = estimates.space
    points = np.tile(estimates.best, (count, 1))
    for place in rng.permutation(len(space.axes)):
        strata = rng.permutation((np.arange(count) + rng.random(count)) / count)
        alone = space.line(space.baseline, place)
        for row, point in enumerate(points):
            # A level that may not join the other levels of this set-up is tried on its own.
            line = space.line(point, place)
            options = np.where(space.allows(line)[:, None], line, alone)
            chances = estimates.chance(options)
            if len(options := options[chances > chances.max() / 2]):
                points[row] = options[int(strata[row] * len(options))]
        if place in space.movable:
            way = points[:, place] - space.baseline[place]
            points[:, place] = np.rint(space.baseline[place] + np.linspace(0.5, 1, count) * way)
            points[:, place] = space.axes[place].nearest_round[points[:, place]]
    return np.asarray(points[space.allows(points)])


def is_exhausted(estimates: Estimates) -> bool:
    """With listed levels only, and replicates to judge the noise by: whether nothing has much more to give."""
    space, model = estimates.space, estimates.model
    if space.movable or len(estimates.points) < 2 * len(np.unique(estimates.points, axis=0)):
        return False
    points = np.vstack([estimates.best, space.baseline, space.variants(estimates.best), estimates.leaders])
    costs, covariance = estimates.priced(points), model.covariance(points)
    doubt = np.maximum(np.diag(covariance) + covariance[0, 0] - 2 * covariance[0], 1e-12)
    allowed = np.isfinite(costs)
    return not allowed[0] or bool(
        _improvement(costs[0] - costs[allowed], doubt[allowed]).max() <= 0.01 * np.ptp(model.mean(points[:2]))
    )


def unsure_baseline(estimates: Estimates) -> Points:
    """The baseline, until it has set-ups enough to outvote a wild one, which would make every change look good."""
    baseline = estimates.space.baseline[None]
    setups = (estimates.points == baseline).all(axis=1).sum()
    return np.asarray(baseline[estimates.space.allows(baseline) & (0 < setups < _BASELINE_SETUPS)])


def informative(
    estimates: Estimates, taken: Sequence[Points], count: int, rules: Sequence[str], rng: np.random.Generator
) -> Iterator[Pick]:
    """Picks by each rule in turn. Every pick counts as measured, so that the next one goes elsewhere."""
    space, model, best = estimates.space, estimates.model, estimates.best
    bar = estimates.priced(best[None])[0]
    if np.isinf(bar):
        return
    gain = max(estimates.baseline_cost - bar, 0)

    def worth(costs: Floats, variance: Floats, likeness: Floats) -> Floats:
        # Real systems are rougher than any fit admits, so a point unlike all measured ones gets extra doubt.
        variance = variance + (_ROUGHNESS * gain * (1 - likeness)) ** 2
        learnt = 1 - np.sqrt(model.noise / (variance + model.noise))
        return np.asarray(_improvement(bar - costs, variance) * learnt)

    not_round = _NOT_ROUND if estimates.tally.passes.sum() + estimates.tally.failures.sum() < _ROUND_UNTIL else 1

    def weights(points: Points) -> Floats:
        chances = np.maximum(estimates.chance(points) - _FORLORN, 0)
        return np.asarray(chances * np.where((space.rounded(points) == points).all(1), 1, not_round))

    def shortlist(points: Points) -> Points:
        points = np.unique(points, axis=0)
        likeness = model.likeness(points, model.data.points).max(axis=1)
        worths = worth(*model.predict(points), likeness) * weights(points)
        return np.asarray(points[np.argsort(-worths)[:_SHORTLIST]])

    leaders = np.vstack([best, estimates.leaders[:_LEADERS]])
    returns = np.where(np.eye(len(best), dtype=bool), space.baseline, best)
    points = np.vstack([*taken, *map(shortlist, _offspring(space, leaders, rng)), leaders, returns, space.baseline])
    costs, covariance, chances = model.mean(points), model.covariance(points), weights(points)
    allowed = space.allows(points)
    likeness, between = model.likeness(points, model.data.points).max(axis=1), model.likeness(points, points)
    charged = np.where(allowed, estimates.priced(points), 1e9) + _CHARGE * gain * (points != space.baseline).sum(axis=1)
    start = int(rng.integers(len(rules)))
    for pick, rule in enumerate(islice(cycle(rules), start, start + len(taken) + count)):
        variance = np.maximum(np.diag(covariance), 1e-12)
        if pick >= len(taken):
            worths = worth(costs, variance, likeness)
            if rule == _DECISIVE:
                # The knowledge gradient: how much better the advice is expected to be after this one set-up.
                shifts = covariance / np.sqrt(variance + model.noise)
                after = (charged[:, None] + _QUANTILES[:, None, None] * shifts).min(axis=1).mean(axis=0)
                worths = charged.min() - after + 1e-3 * worths
            pick = int(np.where(allowed, np.maximum(worths, 1e-100) * chances, -np.inf).argmax())
            yield points[pick], rule
        likeness = np.maximum(likeness, between[pick])
        covariance = covariance - np.outer(covariance[pick], covariance[pick]) / (variance[pick] + model.noise)


def _offspring(space: Space, leaders: Points, rng: np.random.Generator) -> list[Points]:
    """Treatments to choose from, in lots: leaders with one factor anywhere, with several, and a stride away.

    Where factors share a memory, or the slowest of several stages sets the pace, only a joint move helps. These moves
    are to round levels. A last lot takes a part of each stride as it falls, to reach the levels between.
    """
    sizes = np.array([len(axis.levels) for axis in space.axes])
    parents = leaders[rng.integers(len(leaders), size=_RANDOM)]
    # The ends of a range are drawn more often: a best level often lies at one.
    anywhere = np.floor(rng.uniform(-0.25, 1.25, parents.shape) * sizes)
    nearby = np.rint(parents + rng.normal(0, rng.uniform(0, _STRIDE, (_RANDOM, 1)), parents.shape) * sizes)
    anywhere, nearby = np.clip([anywhere, nearby], 0, sizes - 1).astype(np.int64)
    anywhere = space.rounded(anywhere)
    moves = [
        (rng.integers(len(sizes), size=(_RANDOM, 1)) == np.arange(len(sizes)), anywhere),
        (rng.random(parents.shape) < rng.random((_RANDOM, 1)), anywhere),
        (nearby != parents, space.rounded(nearby)),
        (rng.random(parents.shape) < 0.5, nearby),
    ]
    return [np.where(moved, levels, parents) for moved, levels in moves]


def challenged(estimates: Estimates, picks: Sequence[Pick], doubtful: Points, rng: np.random.Generator) -> list[Pick]:
    """Puts each doubtful factor at its baseline in half of the picks, and off it in the others.

    As in a factorial, every set-up then gives evidence on all of them at once.
    """
    space = estimates.space
    points = np.array([point for point, _ in picks], dtype=np.int64).reshape(-1, len(space.axes))
    for place in doubtful:
        varied, back = points.copy(), rng.permutation(np.arange(len(points)) + rng.integers(2)) % 2 == 0
        varied[varied[:, place] == space.baseline[place], place] = estimates.best[place]
        varied[back, place] = space.baseline[place]
        points = np.where((estimates.chance(varied) > 0.5)[:, None], varied, points)
    return [(new, why if (new == old).all() else _CHALLENGING) for new, (old, why) in zip(points, picks, strict=True)]


def _improvement(lead: Floats, variance: Floats) -> Floats:
    """The mean of max(0, x) for a normal x."""
    z = lead / np.sqrt(variance)
    return np.asarray(np.sqrt(variance) * (z * ndtr(z) + np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)))
