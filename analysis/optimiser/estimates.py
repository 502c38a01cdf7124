"""What the trials under one condition say: where the search may go, and what is expected there."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from factorbench.analysis.design import designs
from factorbench.analysis.design.space import Axis, Floats, Mask, Points, Region, Space, is_excluded, reaches
from factorbench.analysis.optimiser import failures, surrogate
from factorbench.analysis.optimiser.failures import FailureModel, Tally
from factorbench.analysis.optimiser.measurements import Measurement, measurements
from factorbench.analysis.optimiser.sight import Sight
from factorbench.analysis.optimiser.surrogate import Surrogate
from factorbench.analysis.study import SEEN_METRIC, Levels, Limit, Study, Trial

# Every trial of the advice must keep the limits, so the search stays this many noise deviations inside.
_LIMIT_MARGIN = 2.5
_BREACH_COST = 1000.0
_STARTS = 2
_CAUTION = 1.5
"""A failure of the advice costs the user more than the gain that it loses."""
_MOST_RISK_IF_DEAR = 0.07
"""For a set-up, once a failure has taken the sensor down."""


@dataclass(frozen=True)
class Estimates:
    """A cost is the response, negated when it is to be maximised."""

    study: Study
    space: Space
    measured: Sequence[Measurement]
    points: Points
    """Of `measured`."""
    tally: Tally
    failing: FailureModel | None
    lost_sensor: bool
    """Whether a failure has cost a reboot or a power cycle."""
    blind: Sequence[Region]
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
        tally = Tally.of(space, trials)

        def fit(values: Mapping[int, float], boards: Points, favoured: Collection[int] = ()) -> Surrogate:
            rounds, times = [measured[row].round for row in values], [measured[row].time for row in values]
            data = surrogate.data_of(points[list(values)], list(values.values()), rounds, times, boards)
            return surrogate.fit(space, data, favoured)

        limited, ruled_out = [], list(tally.points[(tally.passes == 0) & (tally.failures > 1)])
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
        space = replace(_without(space, sight.regions), ruled_out=frozenset(point.tobytes() for point in ruled_out))
        failing, lost_sensor = failures.fit(space, tally), any(trial.lost_sensor for trial in trials)
        return cls(study, space, measured, points, tally, failing, lost_sensor, sight.regions, model, tuple(limited))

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
        """The cost on the model's scale, with a price on risk and on nearing a limit. Infinite where not allowed."""
        return self.discounted(points, self.priced_if_it_works(points))

    def priced_if_it_works(self, points: Points) -> Floats:
        costs = np.maximum(self.model.mean(points), self._warped_floor) + self.breach_price(points)
        return np.where(self.space.allows(points), costs, np.inf)

    def discounted(self, points: Points, costs: Floats) -> Floats:
        """These costs on the model's scale, less the part of each gain that its risk of failing takes."""
        costs = np.maximum(costs, self._warped_floor)
        gains = np.maximum(self.baseline_cost - costs, 0)
        return np.asarray(costs + np.minimum(_CAUTION * self.risk(points), 1) * gains)

    @cached_property
    def baseline_cost(self) -> float:
        """On the model's scale."""
        return float(self.model.mean(self.space.baseline[None])[0])

    def risk(self, points: Points) -> Floats:
        """The chance that the levels make a set-up fail."""
        if self.failing is None:
            return np.zeros(len(points))
        passes, failed = self.tally.at(points)
        risk = self.failing.risk(points)
        # The model makes too much of a boundary beside a treatment that passed, and too little of one that did not.
        # Once a treatment has done both, though, a failure may well have been a mishap.
        is_flaky = (self.tally.passes * self.tally.failures).any()
        return np.select([passes > 0, (failed > 0) & ~is_flaky], [risk / 2, (1 + risk) / 2], risk)

    def chance(self, points: Points) -> Floats:
        """That a set-up works, sees enough and keeps the limits: the weight of what it may gain."""
        risk = self.risk(points)
        chance = np.where(self.lost_sensor & (risk > _MOST_RISK_IF_DEAR), 0, 1 - risk)
        for limit, model in self.limited:
            chance = chance * ndtr(_headroom(limit, model, points) / np.sqrt(model.predict(points)[1]))
        for place, sighted in self._sighted.items():
            chance = chance * sighted[points[:, place]]
        return np.where(self.space.allows(points), chance, 0)

    @cached_property
    def _sighted(self) -> dict[int, Floats]:
        """For each level of a factor that is blind further out, the chance that it still sees enough."""
        places = {axis.factor.name: place for place, axis in enumerate(self.space.axes)}
        chances: dict[int, Floats] = {}
        for name, level, reach in (region[0] for region in self.blind if len(region) == 1):
            axis = self.space.axes[places[name]]
            seen = np.append(self.points[:, places[name]], axis.baseline)
            if reach != "at" and axis.positions is not None:
                last, blind = seen.max() if reach == "above" else seen.min(), axis.index(level)
                left = (np.arange(len(axis.levels)) - blind) / (last - blind or np.inf)
                # Most such factors see less from their first step on.
                chances[places[name]] = chances.get(places[name], 1) * np.where(left < 1, np.maximum(left, 0) / 2, 1)
        return chances

    def breach_price(self, points: Points) -> Floats:
        price = np.zeros(len(points))
        for limit, model in self.limited:
            price += _BREACH_COST * np.maximum(-_headroom(limit, model, points), 0)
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
        """The space, kept to the levels that have given results: one between two good ones can be far worse."""
        return self.space.without(
            {place: ~np.isin(np.arange(len(axis.levels)), [*self.points[:, place], axis.baseline])}
            for place, axis in enumerate(self.space.axes)
        )

    @cached_property
    def _warped_floor(self) -> float:
        return float(self.model.warp.apply(np.array(self.floor))) if self._reachable_floor > -np.inf else -np.inf

    @cached_property
    def _reachable_floor(self) -> float:
        return self.floor if self.floor <= self.costs.min() else -np.inf


def cost_of(study: Study, response: float) -> float:
    return response if study.goal == "minimize" else -response


def _headroom(limit: Limit, model: Surrogate, points: Points) -> Floats:
    """How far inside the limit and its margin the metric is expected, on its model's scale."""
    values, margin = model.mean(points), _LIMIT_MARGIN * np.sqrt(model.noise) * (np.ptp(model.data.values) > 0)
    edges = ((side, edge) for side, edge in ((1, limit.max), (-1, limit.min)) if edge is not None)
    rooms = [side * (model.warp.apply(np.array(edge)) - values) for side, edge in edges]
    return np.asarray(np.min([np.full(len(points), np.inf), *rooms], axis=0) - margin)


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
