"""What the trials under one condition say: where the search may go, and what is expected there."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from factorbench.analysis.design import designs
from factorbench.analysis.design.space import Axis, Floats, Mask, Points, Space, is_excluded, reaches
from factorbench.analysis.optimiser import safety, surrogate
from factorbench.analysis.optimiser.measurements import Measurement, measurements, succeeded
from factorbench.analysis.optimiser.sight import Region, Sight
from factorbench.analysis.optimiser.surrogate import Surrogate
from factorbench.analysis.study import SEEN_METRIC, Levels, Limit, Study, Trial

# Every trial of the advice must keep the limits, so the search stays this many noise deviations inside.
_LIMIT_MARGIN = 2.5
_BREACH_COST = 1000.0
_STARTS = 2


@dataclass(frozen=True)
class Estimates:
    """A cost is the response, negated when it is to be maximised."""

    study: Study
    space: Space
    measured: Sequence[Measurement]
    points: Points
    """Of `measured`."""
    failures: Points
    """Of the trials that failed, where the levels may be to blame."""
    model: Surrogate
    """Of the cost."""
    limited: tuple[tuple[Limit, Surrogate], ...]

    @classmethod
    def of(cls, study: Study, condition: Levels, trials: Sequence[Trial], effective: Collection[str]) -> Self:
        """`effective` holds the letters of the factors that are known to have an effect."""
        sight = Sight(study, trials)
        measured = measurements(study, sight.sighted)
        space = _space(study, condition)
        points = np.array([space.point(each.levels) for each in measured])
        failed = [space.point(trial.levels) for trial in trials if not succeeded(trial) and not trial.blameless]
        failures = np.array(failed, dtype=np.int64).reshape(-1, len(space.axes))

        def fit(values: Mapping[int, float], boards: Points, favoured: Collection[int] = ()) -> Surrogate:
            rounds, times = [measured[row].round for row in values], [measured[row].time for row in values]
            data = surrogate.data_of(points[list(values)], list(values.values()), rounds, times, boards)
            return surrogate.fit(space, data, favoured)

        limited, ruled_out = [], _dead_ends(points, failures)
        for limit in (limit for limit in study.limits if limit.metric != SEEN_METRIC):
            if known := {row: m.limited[limit.metric] for row, m in enumerate(measured) if limit.metric in m.limited}:
                # A limit must hold on every board, so their differences count as noise, and widen the margin.
                limited.append((limit, fit(known, np.zeros(len(known), dtype=np.int64))))
                ruled_out += [points[row] for row, value in known.items() if limit.breach([value])]
        model = fit(
            {row: cost_of(study, each.response) for row, each in enumerate(measured)},
            _boards(measured),
            [place for place, axis in enumerate(space.axes) if axis.factor.letter in effective],
        )
        unsafe = safety.unsafe_levels([axis.factor for axis in space.axes], trials)
        failing = [tuple((name, level, each.reach[name]) for name, level in each.levels.items()) for each in unsafe]
        space = replace(
            _without(space, [*failing, *sight.regions]), ruled_out=frozenset(point.tobytes() for point in ruled_out)
        )
        return cls(study, space, measured, points, failures, model, tuple(limited))

    @cached_property
    def costs(self) -> Floats:
        """Of `measured`."""
        return np.array([cost_of(self.study, each.response) for each in self.measured])

    @cached_property
    def levelled_costs(self) -> Floats:
        """In a pool, less the offset of each one's board."""
        return self.model.levelled(self.costs, _boards(self.measured))

    @property
    def floor(self) -> float:
        """The lowest cost there can be."""
        return -np.inf if self.study.bound is None else cost_of(self.study, self.study.bound)

    def expected(self, points: Points) -> Floats:
        """The cost, in the response's units."""
        return np.maximum(self.model.warp.undo(self.model.mean(points)), self._reachable_floor)

    def priced(self, points: Points) -> Floats:
        """The cost on the model's scale, with a price on nearing a limit. Infinite where the search may not go."""
        costs = self.model.mean(points)
        if self._reachable_floor > -np.inf:
            costs = np.maximum(costs, self.model.warp.apply(np.array(self.floor)))
        return np.where(self.space.allows(points), costs + self.breach_price(points), np.inf)

    def breach_price(self, points: Points) -> Floats:
        price = np.zeros(len(points))
        for limit, model in self.limited:
            values, margin = model.mean(points), _LIMIT_MARGIN * np.sqrt(model.noise) * (np.ptp(model.data.values) > 0)
            for side, edge in ((1, limit.max), (-1, limit.min)):
                if edge is not None:
                    price += _BREACH_COST * np.maximum(side * (values - model.warp.apply(np.array(edge))) + margin, 0)
        return price

    @cached_property
    def leaders(self) -> Points:
        """The measured treatments that the search may still use, best first."""
        seen = np.unique(self.model.data.points, axis=0)
        costs = self.priced(seen)
        return np.asarray(seen[np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]])

    @cached_property
    def best(self) -> Points:
        """The best expected, by steps of one factor from each of the leaders."""

        def ranked(points: Points) -> Floats:
            # Among equals, as at the bound, the level nearest the baseline wins.
            return np.where(self.proven.allows(points), self.priced(points) + 1e-9 * self.space.change(points), np.inf)

        visited = {self.space.baseline.tobytes(): self.space.baseline}
        for point in self.leaders[:_STARTS]:
            while point.tobytes() not in visited:
                visited[point.tobytes()] = point
                options = self.space.variants(point)
                point = options[ranked(options).argmin()]
        points = np.array(list(visited.values()))
        return np.asarray(points[ranked(points).argmin()])

    @cached_property
    def proven(self) -> Space:
        """The space, kept to the range of each factor in which trials have given results."""
        regions = []
        for place, axis in enumerate(self.space.axes):
            indexes, seen = np.arange(len(axis.levels)), np.append(self.points[:, place], axis.baseline)
            between = np.clip(indexes, seen.min(), seen.max()) == indexes
            if not (inside := np.isin(indexes, seen) if axis.positions is None else between).all():
                regions.append({place: ~inside})
        return self.space.without(regions)

    @cached_property
    def _reachable_floor(self) -> float:
        return self.floor if self.floor <= self.costs.min() else -np.inf


def cost_of(study: Study, response: float) -> float:
    return response if study.goal == "minimize" else -response


def _boards(measured: Sequence[Measurement]) -> Points:
    return np.unique([each.board for each in measured], return_inverse=True)[1]


def _space(study: Study, condition: Levels) -> Space:
    axes = tuple(Axis.of(factor, movable=study.max_rounds != 1) for factor in designs.choices(study))
    factors = {factor.name: factor for factor in study.factors}
    forbidden = [
        {
            place: np.array([is_excluded(axis.factor, level, exclusion[axis.factor.name]) for level in axis.levels])
            for place, axis in enumerate(axes)
            if axis.factor.name in exclusion
        }
        for exclusion in study.exclude
        if all(is_excluded(factors[name], condition[name], exclusion[name]) for name in exclusion if name in condition)
    ]
    required = [
        {place: _same_mark(axis, treatment) for place, axis in enumerate(axes)}
        for treatment in (designs.chosen(study).treatments() if study.treatments else ())
        if condition.items() <= treatment.items()
    ]
    return Space(axes, tuple(forbidden), tuple(required))


def _same_mark(axis: Axis, treatment: Levels) -> Mask:
    mark = designs.mark_of(axis.factor, treatment[axis.factor.name])
    return np.array([designs.mark_of(axis.factor, level) == mark for level in axis.levels])


def _without(space: Space, regions: Sequence[Region]) -> Space:
    places = {axis.factor.name: place for place, axis in enumerate(space.axes)}
    return space.without(
        {
            places[name]: np.array([reaches(x, limit, reach) for x in space.axes[places[name]].levels])
            for name, limit, reach in region
        }
        for region in regions
    )


def _dead_ends(passes: Points, failures: Points) -> list[Points]:
    """Treatments that failed twice and never gave a result."""
    counts = Counter(map(tuple, failures.tolist()))
    return [np.array(point) for point, count in counts.items() if count > 1 and not (passes == point).all(axis=1).any()]
