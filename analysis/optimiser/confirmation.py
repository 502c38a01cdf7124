"""Estimates the candidate's gain from fresh, interleaved pairs of set-ups, and says when there are enough."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from statistics import fmean, median

import numpy as np
from scipy.special import ndtri, stdtrit

from factorbench.analysis.optimiser import safety
from factorbench.analysis.optimiser.measurements import Measurement, breaches, holds, measurements, readings, succeeded
from factorbench.analysis.ranges import possible_change
from factorbench.analysis.study import SEEN_METRIC, Levels, Study, Trial

LOOKS = {4: 0.15, 6: 0.05, 10: 0.1, 16: 0.1, 28: 0.1}
"""After how many pairs the confirmation may stop, and the share of alpha that each look spends.

The last look gets what is left. The shares add up to 1, so the intervals of all looks hold together.
"""
_PAIRED_FROM = 10
_WILD_DEVIATIONS = 4.0
_FEWEST_TO_JUDGE = 5
_RARE = 1 / 7
_PAIRS_IF_DOUBTFUL = 10
_CLEAR = 0.25
"""The share of the gain that the interval must vouch for, to stop sooner than that."""
_STANDARD_ERRORS_NEEDED = 5.0
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Comparison:
    baseline: float
    candidate: float
    gain: float
    interval: tuple[float, float]
    pairs: int
    wild: tuple[Measurement, ...]
    """Set-ups far from the others of their side. They count like any other."""
    lapses: int
    """Those that speak against the candidate, with the like from before the confirmation."""


@dataclass(frozen=True)
class Confirmation:
    """One condition's candidate against its baseline."""

    study: Study
    """With this condition's share of alpha."""
    baseline: Levels
    candidate: Levels
    trials: Sequence[Trial]
    """All of this condition. Only the `fresh` ones are evidence of a gain."""
    round: int

    @cached_property
    def _since(self) -> int:
        """An extension that confirms the same candidate again, with no search between, adds to the earlier pairs."""
        since = self.round
        tried = {trial.round for trial in self.trials if holds(trial.levels, self.candidate)}
        while since - 1 in tried & self.study.earlier_confirmations:
            since -= 1
        return since

    @property
    def fresh(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.round >= self._since]

    @property
    def begun(self) -> int:
        """How many pairs in this round, failed ones included."""
        return len({trial.setup for trial in self.trials if trial.round == self.round}) // 2

    def pairs_wanted(self) -> int | None:
        """How many pairs there should be at the next look: no more once it is settled. None after the last."""
        later = (look for look in looks(self.study.boards) if look > self.begun)
        return self.begun if self._settled() else next(later, None)

    def result(self) -> Comparison | None:
        """Once no more pairs will be made. None with fewer than two."""
        if self._settled():
            return self._compared(looks(self.study.boards)[self.begun])
        return self._compared(last_share(self.begun, self.study.boards))

    def objections(self) -> Iterator[str]:
        """What rules the candidate out, whatever it gains."""
        yield from breaches(self.study, [trial for trial in self.trials if holds(trial.levels, self.candidate)])
        own = [trial for trial in self.fresh if holds(trial.levels, self.candidate)]
        for limit in self.study.limits:
            binds = limit.metric != SEEN_METRIC or readings(self.study, SEEN_METRIC, self.trials)
            if binds and not readings(self.study, limit.metric, own):
                yield f"no trial reported {limit.metric}, so its limit could not be checked"
        if safety.keeps_failing(self.study.factors, self.candidate, self.trials):
            yield "its trials kept failing"

    def _settled(self) -> bool:
        share = looks(self.study.boards).get(self.begun)
        if share is None or not (seen := self._compared(share)):
            return False
        low, high = seen.interval
        # Stopping at the first lucky look would overstate a faint gain, and miss the bad set-ups of an erratic one.
        failures = sum(not (succeeded(t) or t.blameless) for t in self.trials if holds(t.levels, self.candidate))
        trusted = (low > _CLEAR * seen.gain and not seen.lapses and failures < 2) or self.begun >= _PAIRS_IF_DOUBTFUL
        return (low > 0 and seen.gain >= self.study.min_gain and trusted) or (
            high <= self.study.min_gain or any(self.objections())
        )

    def _compared(self, share: float) -> Comparison | None:
        measured = measurements(self.study, self.trials)
        every = [[each for each in measured if holds(each.levels, side)] for side in (self.baseline, self.candidate)]
        sides = [[each for each in side if each.round >= self._since] for side in every]
        if pooled := self.study.boards > 1:
            sides = _paired(*sides)
            every, sides = _levelled(every, sides), _levelled(sides, sides)
        if min(map(len, sides)) < 2:
            return None
        sign, alpha = 1 if self.study.goal == "maximize" else -1, share * self.study.alpha
        gain, margin = _difference(sides, alpha, pooled)
        gain, low = sign * gain + 0.0, sign * gain - margin

        far = _WILD_DEVIATIONS * max(map(_spread, sides))
        centres = [median(each.response for each in side) for side in sides]
        against = max(far, abs(centres[1] - centres[0]) / 2)
        lapses = [
            sum(
                way * sign * (each.response - centre) > (far if each.round >= self._since else against) for each in side
            )
            for side, centre, way in zip(every, centres, (1, -1), strict=True)
        ]
        wild = tuple(each for side in sides for each in _wild(side, far))
        as_measured = tuple(each for each in measured if each.setup in {one.setup for one in wild})
        if wild and all(count <= _RARE * len(side) for count, side in zip(lapses, every, strict=True)):
            # A rare wild set-up says nothing about how well the usual ones agree, so it does not hide their gain.
            # It still takes its share off the gain, and the same share off the lower end.
            tame = [[each for each in side if each not in wild] for side in sides]
            usual, usual_margin = _difference(_paired(*tame) if pooled else tame, alpha, pooled)
            if sign * usual > usual_margin and gain > 0:
                low = max(low, (sign * usual - usual_margin) * min(gain / (sign * usual), 1))
        before, after = (fmean(each.response for each in side) for side in sides)
        interval = possible_change(self.study.response, (low, gain + margin), [each.response for each in measured])
        return Comparison(before, after, gain, interval, min(map(len, sides)), as_measured, lapses[1])


def looks(boards: int) -> dict[int, float]:
    """`LOOKS`, each put off until every board of a pool has made as many pairs."""
    shares: dict[int, float] = defaultdict(float)
    for look, share in LOOKS.items():
        shares[look + -look % boards] += share
    return dict(shares)


def last_share(pairs: int, boards: int = 1) -> float:
    """Of alpha, for a last look after this many pairs."""
    return 1 - sum(share for look, share in looks(boards).items() if look < pairs)


def extended_share(extensions: int) -> float:
    """Of alpha, for the confirmation after this many extensions.

    An interval is two-sided, so the first verdict claims a false gain with a chance of alpha / 2. The extensions get
    the other half: each half as much as the one before, divided among the confirmations that its pairs may date from.
    """
    return 0.5**extensions / (extensions + 1)


def pairs_needed(clarity: float) -> int:
    """To confirm a gain of this many noise deviations nearly every time."""
    return ceil(1.5 + 2 * (_STANDARD_ERRORS_NEEDED / max(clarity, 0.1)) ** 2)


def _difference(rivals: Sequence[Sequence[Measurement]], alpha: float, pooled: bool) -> tuple[float, float]:
    """The candidate's mean less the baseline's, and the half width of its t interval.

    Pairing removes drift, and costs half the degrees of freedom. A few pairs have more need of those: Welch's interval
    then serves, which drift can only widen, since each side goes first equally often. A pool always pairs, to keep
    the differences between its boards out.
    """
    sides = [np.array([each.response for each in side]) for side in rivals]
    counts = np.array([len(side) for side in sides])
    if pooled or counts.min() >= _PAIRED_FROM:
        differences = [other.response - one.response for one, other in zip(*_paired(*rivals), strict=True)]
        variance, df = np.var(differences, ddof=1) / counts.min(), counts.min() - 1.0
    else:
        parts = np.array([side.var(ddof=1) for side in sides]) / counts
        variance = parts.sum()
        df = 1 / ((parts / variance) ** 2 / (counts - 1)).sum() if variance else 1.0
    # With no noise at all, rounding must neither pass for a gain nor push the true one outside.
    margin = max(stdtrit(df, 1 - alpha / 2) * np.sqrt(variance), _ROUNDING * np.abs(np.concatenate(sides)).max())
    return float(sides[1].mean() - sides[0].mean()), float(margin)


def _distances(side: Sequence[Measurement]) -> list[float]:
    values = np.array([each.response for each in side])
    return list(np.abs(values - np.median(values)))


def _spread(side: Sequence[Measurement]) -> float:
    """The median absolute deviation, scaled to a standard deviation and corrected for a small sample."""
    return float(np.median(_distances(side)) / ndtri(0.75) * len(side) / (len(side) - 0.8))


def _wild(side: Sequence[Measurement], far: float) -> list[Measurement]:
    """At most a third of a side: more than that is how the device behaves."""
    if len(side) < _FEWEST_TO_JUDGE or not far:
        return []
    distances = _distances(side)
    farthest = np.argsort(distances)[::-1][: len(side) // 3]
    return [side[place] for place in sorted(farthest) if distances[place] > far]


def _paired(baseline: Sequence[Measurement], candidate: Sequence[Measurement]) -> list[list[Measurement]]:
    """Pairs a board's set-ups, nearest in time first, which mends the pairs that a failure or a retry broke."""
    gaps = sorted(
        (abs(one.time - other.time), min(one.time, other.time), left, right)
        for left, one in enumerate(baseline)
        for right, other in enumerate(candidate)
        if one.board == other.board
    )
    partners: dict[int, int] = {}
    for _, _, left, right in gaps:
        if left not in partners and right not in partners.values():
            partners[left] = right
    return [[baseline[left] for left in partners], [candidate[right] for right in partners.values()]]


def _levelled(
    sides: Sequence[Sequence[Measurement]], pairs: Sequence[Sequence[Measurement]]
) -> list[list[Measurement]]:
    """Less each board's offset, as its pairs show it, so that a slow board's set-ups do not pass for wild ones."""
    middles: dict[str, list[float]] = defaultdict(list)
    for one, other in zip(*pairs, strict=True):
        middles[one.board].append((one.response + other.response) / 2)
    levels = {board: median(own) for board, own in middles.items()}
    centre = sum(levels[each.board] for each in pairs[0]) / max(len(pairs[0]), 1)
    return [
        [replace(each, response=each.response - levels[each.board] + centre) for each in side if each.board in levels]
        for side in sides
    ]
