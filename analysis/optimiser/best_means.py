"""The treatments that did best as measured. On a rough system they beat what a smooth model would pick."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median_high, median_low
from typing import Self

import numpy as np
from scipy.special import ndtri

from factorbench.analysis.design.space import Floats, Points
from factorbench.analysis.optimiser.estimates import Estimates

_LUCK = 2.0
"""How many standard deviations of a difference may be luck."""
_ENOUGH_SETUPS = 3


@dataclass(frozen=True)
class BestMeans:
    """The measured treatments that may be advised, best first."""

    estimates: Estimates
    points: Points
    counts: Points
    costs: Floats
    """On the model's scale: the model's opinion, as far as a treatment's own set-ups allow, and with its risk."""

    @classmethod
    def of(cls, estimates: Estimates) -> Self:
        points, model = estimates.leaders, estimates.model
        points = points[estimates.breach_price(points) == 0]
        values = model.steadied
        rows = [np.flatnonzero((model.data.points == point).all(axis=1)) for point in points]
        counts = np.array([model.data.counts[own].sum() for own in rows], dtype=np.int64)
        luck = _LUCK * np.sqrt(model.noise / counts)
        # Of two set-ups that disagree, either may be the outlier.
        lowest, highest = (np.array([middle(values[own]) for own in rows]) for middle in (median_low, median_high))
        costs = estimates.discounted(points, np.clip(model.mean(points), lowest - luck, highest + luck))
        order = np.argsort(costs, kind="stable")
        return cls(estimates, points[order], counts[order], costs[order])

    def count(self, point: Points) -> int:
        return int(self.counts[(self.points == point).all(axis=1)].sum())

    def rivals(self) -> list[Points]:
        """Those that may yet turn out to be the best, and have too few set-ups to tell."""
        close = self.costs <= self.costs.min(initial=np.inf) + self._luck
        return list(self.points[close & (self.counts < _ENOUGH_SETUPS)])

    @cached_property
    def champion(self) -> Points | None:
        """The best that beats the baseline and is no fluke."""
        better = self.points[self.costs < self.estimates.baseline_cost]
        return next((point for point in better if not self.may_be_a_fluke(point)), None)

    def may_be_a_fluke(self, point: Points) -> bool:
        """Whether its only set-up gave a result that the model takes for an outlier."""
        model = self.estimates.model
        return self.count(point) == 1 and bool(model.wild[(model.data.points == point).all(axis=1)].any())

    def long_shot(self, point: Points) -> Points:
        """The point, or a treatment that seems to gain many times as much, which the model takes for an outlier.

        On a device that has given other outliers it most likely is one, so there it only takes the baseline's place.
        """
        estimates, costs = self.estimates, self.estimates.levelled_costs
        if len(estimates.model.strays) > 1 and (point != estimates.space.baseline).any():
            return point
        here, baseline = estimates.expected(np.array([point, estimates.space.baseline]))
        # The model pulls such a value in and inflates its noise by it, so this goes by the set-ups alone.
        usual = np.median(np.abs(costs - np.median(costs))) / ndtri(0.75)
        own = np.array([median_high(costs[(estimates.points == each).all(axis=1)]) for each in self.points])
        bar = min([here, *costs[(estimates.points == point).all(axis=1)]]) - _LUCK * max(baseline - here, 2 * usual)
        bar -= 1e-9 * abs(bar)
        ahead = (own < bar) & (estimates.tally.at(self.points)[1] == 0)
        return np.asarray(self.points[np.where(ahead, own, np.inf).argmin()]) if ahead.any() else point

    def outdo(self, point: Points, allowed: float) -> bool:
        """Whether the champion is better by more than luck, and by more than the `allowed` share of its gain."""
        if self.champion is None:
            return False
        costs = np.array([self._cost(point), self._cost(self.champion), self.estimates.baseline_cost])
        own, best, baseline = self.estimates.model.warp.undo(costs)
        return bool(costs[0] > costs[1] + self._luck and own - best > allowed * (baseline - best))

    def _cost(self, point: Points) -> float:
        """One that has not been measured may have a quirk against it."""
        if self.count(point):
            return float(self.costs[(self.points == point).all(axis=1)][0])
        estimates, model = self.estimates, self.estimates.model
        cost = estimates.priced(point[None])[0]
        if self.champion is not None and np.isfinite(cost) and not model.matters[point != self.champion].any():
            cost = min(cost, estimates.discounted(point[None], np.array([self._cost(self.champion)]))[0])
        return float(cost + _LUCK * np.sqrt(model.unfamiliarity(point[None])[0]))

    @property
    def _luck(self) -> float:
        return _LUCK * float(np.sqrt(self.estimates.model.noise))
