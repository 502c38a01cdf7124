"""Names the combinations of levels to blame for failed trials, and tells them from failures that strike anywhere."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb

import numpy as np

from factorbench.analysis.design.space import Axis, Region, Space, is_within, reach_of
from factorbench.analysis.optimiser import failures
from factorbench.analysis.optimiser.failures import FailureModel, Tally
from factorbench.analysis.optimiser.measurements import holds, succeeded, treatment_of
from factorbench.analysis.study import Factor, Levels, Study, Trial
from factorbench.analysis.verdict import Unsafe

_LIKELY = 0.75
"""The risk from which levels are blamed."""
_FEWEST_FAILURES = 3
_CHANCE = 0.02


def unsafe_levels(factors: Sequence[Factor], trials: Sequence[Trial]) -> tuple[Unsafe, ...]:
    """The fewest regions that hold the failures which the levels caused. None holds a treatment that always worked."""
    trials = [trial for trial in trials if succeeded(trial) or not trial.blameless]
    failed = [trial for trial in trials if not succeeded(trial)]
    space = _space_of(factors)
    if len(failed) < _FEWEST_FAILURES or not factors or not (model := failures.fit(space, Tally.of(space, trials))):
        return ()
    suspects = {treatment_of(trial): trial.levels for trial in failed}
    sound = {treatment_of(trial): trial.levels for trial in trials if treatment_of(trial) not in suspects}
    regions = {
        region: {place for place, trial in enumerate(failed) if is_within(trial.levels, region)}
        for levels in suspects.values()
        for region in _regions(space, model, levels)
        if not any(is_within(each, region) for each in sound.values())
    }
    working = {treatment_of(trial) for trial in trials if succeeded(trial)}
    found, unexplained = [], set(range(len(failed)))
    while regions:
        region = max(regions, key=lambda each: (len(regions[each] & unexplained), -len(each)))
        if len(regions[region] & unexplained) < _FEWEST_FAILURES:
            break
        unexplained -= regions[region]
        inside = [trial for trial in trials if is_within(trial.levels, region)]
        if not _fail_more(
            inside, [t for t in trials if treatment_of(t) in working and not is_within(t.levels, region)]
        ):
            continue
        reasons = Counter(trial.reason for trial in inside if not succeeded(trial))
        found.append(
            Unsafe(
                levels={name: level for name, level, _ in region},
                reach={name: reach for name, _, reach in region},
                failures=reasons.total(),
                trials=len(inside),
                reason=reasons.most_common(1)[0][0],
            )
        )
    return tuple(found)


def _regions(space: Space, model: FailureModel, levels: Levels) -> Iterator[Region]:
    """A failed treatment, less each change without which it would still fail: from there outwards, and just there."""
    point = space.point(levels)
    if model.risk(point[None])[0] < _LIKELY:
        return
    while len(changed := np.flatnonzero(point != space.baseline)):
        options = np.where(np.eye(len(point), dtype=bool), space.baseline, point)[changed]
        if (risks := model.risk(options)).max() < _LIKELY:
            blamed = [space.axes[place].factor for place in changed]
            yield tuple((each.name, levels[each.name], reach_of(each, levels[each.name])) for each in blamed)
            yield tuple((each.name, levels[each.name], "at") for each in blamed)
            return
        point = options[risks.argmax()]


def covers(unsafe: Unsafe, levels: Levels) -> bool:
    return is_within(levels, tuple((name, level, unsafe.reach[name]) for name, level in unsafe.levels.items()))


def first_tries(study: Study, trials: Sequence[Trial]) -> list[Trial]:
    """What retries are decided by. Were they evidence themselves, a resumed run could decide otherwise."""
    made: Counter[int] = Counter()
    first = []
    for trial in trials:
        made[trial.setup] += 1
        if made[trial.setup] <= study.repeats:
            first.append(trial)
    return first


def keeps_failing(factors: Sequence[Factor], candidate: Levels, trials: Sequence[Trial]) -> bool:
    """Whether it fails more than the other treatments whose levels are not to blame."""
    trials = [trial for trial in trials if succeeded(trial) or not trial.blameless]
    own = [trial for trial in trials if holds(trial.levels, candidate)]
    others = [trial for trial in trials if not holds(trial.levels, candidate)]
    if not _fail_more(own, list(filter(succeeded, others))):
        return False
    space = _space_of(factors)
    if model := failures.fit(space, Tally.of(space, others)):
        risks = model.risk(np.array([space.point(trial.levels) for trial in others]))
        others = [trial for trial, risk in zip(others, risks, strict=True) if succeeded(trial) or risk < 0.5]
    return _fail_more(own, others)


def _space_of(factors: Sequence[Factor]) -> Space:
    return Space(tuple(Axis.of(factor, movable=True) for factor in factors))


def _fail_more(own: Sequence[Trial], others: Sequence[Trial]) -> bool:
    """By more than chance, in Fisher's test. Importing it from scipy.stats would add a second to every run's start."""
    failed = sum(not succeeded(trial) for trial in own)
    in_all = failed + sum(not succeeded(trial) for trial in others)
    as_bad = range(failed, min(len(own), in_all) + 1)
    ways = sum(comb(len(own), count) * comb(len(others), in_all - count) for count in as_bad)
    return ways / comb(len(own) + len(others), in_all) < _CHANCE
