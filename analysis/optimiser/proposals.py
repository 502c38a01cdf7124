"""The set-ups that are most worth measuring next, by the model."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
from scipy.special import ndtr, ndtri

from factorbench.analysis.design.space import Floats, Mask, Points, Space
from factorbench.analysis.optimiser.estimates import Estimates

_RANDOM = 200
_SHORTLIST = 40
_LEADERS = 6
_BASELINE_SETUPS = 3
_FAMILIAR = 0.7
"""How much of its worth a treatment loses by having been measured."""
# As shares of the gain: the doubt about an unfamiliar treatment, and the price of changing one more factor.
_ROUGHNESS = 0.25
_CHARGE = 0.03
# As shares of a factor's range: a step of all factors at once, and how far from all set-ups a region is unexplored.
_STRIDE = 0.25
_APART = 0.15
_MATTERS = (0.15, 0.65)
"""The size of a factor's effect, as a share of the largest, from which it counts at all and in full."""
_QUANTILES = ndtri((np.arange(6) + 0.5) / 6) * 1.5

_PROMISING = "the largest expected improvement"
_NEIGHBOUR = "an unmeasured neighbour of one of the best means"
_UNEXPLORED = "the most promising of the regions not yet measured"
_DECISIVE = "most likely to change the advice"
_CHALLENGING = "tests the changes whose worth is in doubt"
TO_FIND_MORE = (_PROMISING, _NEIGHBOUR)
TO_LOOK_FURTHER = (_UNEXPLORED, _PROMISING, _UNEXPLORED, _NEIGHBOUR)
TO_BE_SURE = (_DECISIVE, _PROMISING, _DECISIVE)

Pick = tuple[Points, str]
"""A treatment, and why it is picked."""


def spread(estimates: Estimates, count: int, rng: np.random.Generator) -> Points:
    """Lays each factor evenly over its whole range (a Latin hypercube): screening saw only two levels."""
    space = estimates.space.without(_gaps(estimates, share=0))
    points = np.tile(estimates.best, (count, 1))
    for place in rng.permutation(len(space.axes)):
        strata = rng.permutation(np.linspace(0, 1, count))
        alone = space.line(space.baseline, place)
        for row, point in enumerate(points):
            # A level that may not join the other levels of this set-up is tried on its own.
            line = space.line(point, place)
            options = np.where(space.allows(line)[:, None], line, alone)
            if len(options := options[space.allows(options)]):
                points[row] = options[min(int(strata[row] * len(options)), len(options) - 1)]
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


def surprises(estimates: Estimates) -> Points:
    """Treatments so good in the last round that the model took them for outliers. A second look tells."""
    model = estimates.model
    better = (
        model.warp.apply(model.levelled(model.data.values, model.data.boards)) < model.mean(model.data.points).min()
    )
    points = model.data.points[better & (model.wild > 0) & (model.data.rounds == model.data.rounds.max())]
    return np.asarray(points[estimates.space.allows(points)])


def unsure_baseline(estimates: Estimates) -> Points:
    """The baseline, until it has set-ups enough to outvote a wild one, which would make every change look good."""
    baseline = estimates.space.baseline[None]
    setups = (estimates.points == baseline).all(axis=1).sum()
    return np.asarray(baseline[estimates.space.allows(baseline) & (0 < setups < _BASELINE_SETUPS)])


def informative(
    estimates: Estimates, taken: Sequence[Points], count: int, rules: Sequence[str], rng: np.random.Generator
) -> Iterator[Pick]:
    """Picks by each rule in turn. Every pick counts as measured, so that the next one goes elsewhere."""
    space, model, best = estimates.space.without(_gaps(estimates, share=0.5)), estimates.model, estimates.best
    bar = estimates.priced(best[None])[0]
    if np.isinf(bar):
        return

    gain = max(model.mean(space.baseline[None])[0] - bar, 0)

    def worth(costs: Floats, variance: Floats, likeness: Floats) -> Floats:
        # Real systems are rougher than any fit admits, so a point unlike all measured ones gets extra doubt.
        variance = variance + (_ROUGHNESS * gain * (1 - likeness)) ** 2
        learnt = 1 - np.sqrt(model.noise / (variance + model.noise))
        return np.asarray(_improvement(bar - costs, variance) * learnt * (1 - _FAMILIAR * likeness))

    def shortlist(points: Points) -> Points:
        points = points[space.allows(points)]
        mean, variance = model.predict(points)
        likeness = model.likeness(points, model.data.points).max(axis=1)
        worths = worth(mean + estimates.breach_price(points), variance, likeness) * rng.lognormal(0, 0.3, len(points))
        return np.asarray(points[np.argsort(-worths)[:_SHORTLIST]])

    leaders = np.vstack([best, estimates.leaders[:_LEADERS]])
    sizes = np.array([len(axis.levels) for axis in space.axes])
    # The ends of a range are drawn more often: a best level often lies at one.
    anywhere = np.clip(np.floor(rng.uniform(-0.1, 1.1, (_RANDOM, len(best))) * sizes), 0, sizes - 1).astype(np.int64)
    parents = leaders[rng.integers(len(leaders), size=_RANDOM)]
    near = shortlist(np.where(rng.integers(len(best), size=(_RANDOM, 1)) == np.arange(len(best)), anywhere, parents))
    wide = shortlist(np.where(rng.random(anywhere.shape) < rng.random((_RANDOM, 1)), anywhere, parents))
    returns = np.where(np.eye(len(best), dtype=bool), space.baseline, best)
    remote = _unexplored(estimates, space, leaders, rng) if _UNEXPLORED in rules else near[:0]
    points = np.vstack([*taken, near, wide, remote, leaders, returns, space.baseline])
    apart = _distances(estimates, points, model.data.points).min(axis=1)
    allowed, covariance = space.allows(points), model.covariance(points)
    costs = np.where(allowed, estimates.priced(points), 1e9)
    likeness, between = model.likeness(points, model.data.points).max(axis=1), model.likeness(points, points)
    charged = costs + _CHARGE * gain * (points != space.baseline).sum(axis=1)
    is_near = np.isin(np.arange(len(points)) - len(taken), np.arange(len(near)))
    start = int(rng.integers(len(rules)))
    for pick, rule in enumerate(islice(cycle(rules), start, start + len(taken) + count)):
        variance = np.maximum(np.diag(covariance), 1e-12)
        if pick >= len(taken):
            if rule == _NEIGHBOUR and not (is_near & (likeness < 1)).any():
                rule = _DECISIVE
            worths = worth(costs, variance, likeness)
            if rule == _UNEXPLORED and (unexplored := allowed & (apart >= _APART)).any():
                worths = np.where(unexplored, np.sqrt(variance) - costs, -np.inf)
            elif rule == _UNEXPLORED:
                rule = _PROMISING
            if rule == _DECISIVE:
                # The knowledge gradient: how much better the advice is expected to be after this one set-up.
                shifts = covariance / np.sqrt(variance + model.noise)
                after = (charged[:, None] + _QUANTILES[:, None, None] * shifts).min(axis=1).mean(axis=0)
                worths = charged.min() - after + 1e-3 * worths
            pick = int(np.where(is_near & (likeness < 1) if rule == _NEIGHBOUR else allowed, worths, -np.inf).argmax())
            yield points[pick], rule
        likeness = np.maximum(likeness, between[pick])
        apart = np.minimum(apart, _distances(estimates, points, points[pick, None])[:, 0])
        covariance = covariance - np.outer(covariance[pick], covariance[pick]) / (variance[pick] + model.noise)


def _unexplored(estimates: Estimates, space: Space, leaders: Points, rng: np.random.Generator) -> Points:
    """The most hopeful treatments that are like no measured one, a stride of all factors at once from the leaders.

    Where the slowest of several stages sets the pace, every single change does harm, and only a joint one helps.
    """
    sizes = np.array([len(axis.levels) for axis in space.axes])
    starts = leaders[rng.integers(len(leaders), size=2 * _RANDOM)]
    strides = np.clip(np.rint(starts + rng.normal(0, _STRIDE, starts.shape) * sizes), 0, sizes - 1).astype(np.int64)
    points = strides[space.allows(strides)]
    points = points[_distances(estimates, points, estimates.model.data.points).min(axis=1) >= _APART]
    mean, variance = estimates.model.predict(points)
    return np.asarray(points[np.argsort(mean + estimates.breach_price(points) - np.sqrt(variance))[:_SHORTLIST]])


def _distances(estimates: Estimates, left: Points, right: Points) -> Floats:
    """In the factor that parts two treatments most. One that hardly matters parts nothing, whatever its levels."""
    weights = np.interp(np.sqrt(estimates.model.sizes / estimates.model.sizes.max()), _MATTERS, (0, 1))
    apart = np.zeros((len(left), len(right)))
    for place, axis in enumerate(estimates.space.axes):
        apart = np.maximum(apart, weights[place] * axis.distances[:, right[:, place]][left[:, place]])
    return apart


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
        points = np.where(space.allows(varied)[:, None], varied, points)
    return [(new, why if (new == old).all() else _CHALLENGING) for new, (old, why) in zip(points, picks, strict=True)]


def _improvement(lead: Floats, variance: Floats) -> Floats:
    """The mean of max(0, x) for a normal x."""
    z = lead / np.sqrt(variance)
    return np.asarray(np.sqrt(variance) * (z * ndtr(z) + np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)))


def _gaps(estimates: Estimates, share: float) -> list[dict[int, Mask]]:
    """All but a share of each gap between the last level that worked and a forbidden one. The model would hug that."""
    regions = []
    for region in estimates.space.forbidden:
        (place, covered), *others = region.items()
        if not others and place in estimates.space.movable and covered.any():
            indexes = np.arange(len(covered))
            to_failure = np.abs(indexes[:, None] - indexes[covered]).min(axis=1)
            to_success = np.abs(indexes[:, None] - np.unique(estimates.points[:, place])).min(axis=1)
            regions.append({place: share * to_failure < (1 - share) * to_success})
    return regions
