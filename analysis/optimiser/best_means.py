"""The treatments that did best as measured. On a rough system they beat what a smooth model would pick."""

from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np

from factorbench.analysis.design.space import Floats, Points
from factorbench.analysis.optimiser.estimates import Estimates
from factorbench.analysis.optimiser.least_change import trimmed

# By how many noise deviations a best mean must lead. On a smooth system a small lead is luck.
_LEAD = 2.0
_LEAD_IF_ROUGH = 0.8
_WORTH_A_CHANGE = 0.04
"""As a share of the gain."""
_ENOUGH_SETUPS = 3


@dataclass(frozen=True)
class BestMeans:
    """The measured treatments that may be advised, best first."""

    estimates: Estimates
    points: Points
    counts: Points
    costs: Floats
    """On the model's scale: the median of a treatment's set-ups and the model's opinion, so no one outlier decides."""

    @classmethod
    def of(cls, estimates: Estimates) -> Self:
        points, model = estimates.leaders, estimates.model
        points = points[estimates.breach_price(points) == 0]
        values, opinions = model.warp.apply(model.levelled(model.data.values, model.data.boards)), model.mean(points)
        rows = [np.flatnonzero((model.data.points == point).all(axis=1)) for point in points]
        costs = np.array([median([*values[own], opinion]) for own, opinion in zip(rows, opinions, strict=True)])
        order = np.argsort(costs, kind="stable")
        return cls(estimates, points[order], np.array([len(own) for own in rows], dtype=np.int64)[order], costs[order])

    def worth_repeating(self, incumbent: Points, *, last_round: bool) -> list[Points]:
        """The best, if it has been measured only once. In the last round, all that may become the advice."""
        if not last_round:
            return list(self.points[:1][self.counts[:1] < 2])
        rivals = [*(trimmed(self.estimates, point) for point in self.points[:1]), *self.points[:3], incumbent]
        unique = {point.tobytes(): point for point in rivals}.values()
        return [point for point in unique if self.counts[(self.points == point).all(axis=1)].sum() < _ENOUGH_SETUPS]

    def against(self, incumbent: Points) -> Points:
        """The incumbent, unless a treatment that was measured twice is clearly better: then that, trimmed."""
        model, repeated = self.estimates.model, np.flatnonzero(self.counts > 1)
        if not len(repeated):
            return incumbent
        champion = self.points[repeated[0]]
        best, noise = self.costs[repeated[0]], np.sqrt(model.noise)
        for point, unmeasured, lead in (
            (incumbent, model.mean(incumbent[None])[0], _LEAD_IF_ROUGH if model.rough else _LEAD),
            (trimmed(self.estimates, champion), best, _LEAD),
        ):
            cost = min(self.costs[(self.points == point).all(axis=1)], default=unmeasured)
            own, least, baseline = model.warp.undo(
                np.array([cost, best, *model.mean(self.estimates.space.baseline[None])])
            )
            if cost <= best + lead * noise or own - least <= _WORTH_A_CHANGE * (baseline - least):
                return point
        return np.asarray(champion)
