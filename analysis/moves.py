"""Chooses the treatments of a round between screening and confirmation."""

from dataclasses import replace

import numpy as np

from factorbench.analysis.beliefs import Beliefs, cost_of
from factorbench.analysis.least_change import AS_GOOD
from factorbench.analysis.space import Points, Space

_STEP_BACK_ROUNDS = 2
_STARTS = 40
_DRAWS_TO_SETTLE = 50
_MOST_DRAWS = 64


def propose(beliefs: Beliefs, incumbent: Points, count: int, rng: np.random.Generator) -> Points:
    """The incumbent, then `count` - 1 others."""
    space = beliefs.space
    fixed = [incumbent, *_surprises(beliefs)[: count // 6]]
    if count >= 6 and (incumbent != space.baseline).any() and space.allows(space.baseline):
        fixed.append(space.baseline)
    if _rounds_at_bound(beliefs) is not None and _is_at_bound(beliefs, incumbent):
        fixed += list(_ladder(space, incumbent, (count - len(fixed)) * 2 // 3))
    drawn = _thompson(beliefs, incumbent, count - len(fixed), rng)
    if beliefs.measured[-1].round == 1:
        drawn = _spread(space, drawn, rng)
    return np.vstack([*fixed, drawn])


def is_settled(beliefs: Beliefs, incumbent: Points, rng: np.random.Generator) -> bool:
    """Whether more rounds could not improve on the incumbent."""
    space = beliefs.space
    if _baseline_is_at_bound(beliefs):
        return True
    rounds = _rounds_at_bound(beliefs)
    if rounds is not None and _is_at_bound(beliefs, incumbent):
        can_step_back = (incumbent != space.baseline)[space.movable].any()
        if rounds >= (_STEP_BACK_ROUNDS if can_step_back else 0):
            return True
    if space.movable or len(beliefs.measured) < 2 * len(np.unique(beliefs.points, axis=0)):
        return False
    # Listed levels only, with replicates to judge the noise by: stop once no plausible device has much more to give.
    imagined = beliefs.imagined(_DRAWS_TO_SETTLE, rng)
    _, best = imagined.descend(np.tile(incumbent, (_DRAWS_TO_SETTLE, 1)))
    here, baseline = imagined.cost.at(np.array([incumbent, space.baseline])).T
    return bool(np.mean(here - best) <= 2 * AS_GOOD * np.mean(baseline - here))


def _thompson(beliefs: Beliefs, incumbent: Points, count: int, rng: np.random.Generator) -> Points:
    """The best settings of each of `count` plausible devices, so that levels are tried as often as they may be best."""
    beliefs = replace(beliefs, space=_halfway_to_failures(beliefs))
    seen = np.unique(beliefs.cost.data.points, axis=0)
    starts = np.vstack([incumbent, seen[np.argsort(beliefs.expected().at(seen)[0], kind="stable")[:_STARTS]]])
    found = [np.empty((0, len(incumbent)), dtype=np.int64)]
    for done in range(0, count, _MOST_DRAWS):
        imagined = beliefs.imagined(min(count - done, _MOST_DRAWS), rng)
        points, costs = imagined.descend(starts[imagined.at(starts).argmin(axis=1)])
        found.append(np.where(np.isinf(costs)[:, None], incumbent, points))
    return np.vstack(found)


def _halfway_to_failures(beliefs: Beliefs) -> Space:
    """Bisects the gap between the last level that worked and an unsafe one. The model alone would hug the edge."""
    regions = []
    for region in beliefs.space.forbidden:
        (place, covered), *others = region.items()
        if not others and place in beliefs.space.movable and covered.any():
            indexes = np.arange(len(covered))
            to_failure = np.abs(indexes[:, None] - indexes[covered]).min(axis=1)
            to_success = np.abs(indexes[:, None] - np.unique(beliefs.points[:, place])).min(axis=1)
            regions.append({place: to_failure < to_success})
    return replace(beliefs.space, forbidden=(*beliefs.space.forbidden, *regions))


def _spread(space: Space, points: Points, rng: np.random.Generator) -> Points:
    """Lays each movable factor evenly over its whole range (a Latin hypercube): screening saw only two levels."""
    points = points.copy()
    for place in space.movable:
        strata = (rng.permutation(len(points)) + 1) / max(len(points), 1)
        for row, allowed in enumerate(space.allows(space.lines(points, place))):
            if len(indexes := np.flatnonzero(allowed)):
                points[row, place] = indexes[round(strata[row] * (len(indexes) - 1))]
    return points


def _surprises(beliefs: Beliefs) -> Points:
    """Treatments so good in the last round that the model took them for outliers. A second look tells."""
    model = beliefs.cost
    better = model.warp.apply(model.data.values) < model.mean().at(model.data.points)[0].min()
    points = model.data.points[better & (model.wild > 0) & (model.data.rounds == model.data.rounds.max())]
    return np.asarray(points[beliefs.space.allows(points)])


def _ladder(space: Space, incumbent: Points, count: int) -> Points:
    """Steps from the incumbent towards the baseline, one factor at a time, short ones first."""
    rungs = []
    for share in (0.12, 0.3, 0.5, 0.05, 0.2, 0.75, 0.4, 1.0):
        for place in space.movable:
            gap = space.baseline[place] - incumbent[place]
            rung = incumbent.copy()
            rung[place] += np.sign(gap) * int(np.ceil(share * abs(gap)))
            if gap and space.allows(rung):
                rungs.append(tuple(rung))
    return np.array(list(dict.fromkeys(rungs))[:count], dtype=np.int64)


def _near_bound(beliefs: Beliefs) -> float:
    """The highest cost that counts as having reached the bound."""
    baseline = float(beliefs.cost.warp.undo(beliefs.cost.mean().at(beliefs.space.baseline[None]))[0, 0])
    return beliefs.floor + AS_GOOD * max(baseline - beliefs.floor, 0)


def _rounds_at_bound(beliefs: Beliefs) -> int | None:
    """How many rounds have passed since a second set-up reached the bound. None before that."""
    if beliefs.study.bound is None:
        return None
    near = _near_bound(beliefs)
    rounds = [each.round for each in beliefs.measured if cost_of(beliefs.study, each.response) <= near]
    return beliefs.measured[-1].round - rounds[1] if len(rounds) > 1 else None


def _is_at_bound(beliefs: Beliefs, point: Points) -> bool:
    # Stepping back gives up a share of the gain on purpose, and may do so from just short of the bound.
    expected = beliefs.cost.warp.undo(beliefs.cost.mean().at(point[None]))[0, 0]
    return bool(expected - beliefs.floor <= 2 * (_near_bound(beliefs) - beliefs.floor))


def _baseline_is_at_bound(beliefs: Beliefs) -> bool:
    at_bound = np.array([cost_of(beliefs.study, each.response) == beliefs.floor for each in beliefs.measured])
    baseline = at_bound[(beliefs.points == beliefs.space.baseline).all(axis=1)]
    return bool(len(baseline) and baseline.all() and (len(baseline) > 2 or at_bound.all()))
