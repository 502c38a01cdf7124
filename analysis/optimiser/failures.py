"""The chance that a treatment works, over all factors together: a Gaussian process classifier.

A set-up works where a hidden headroom is above zero, unless a mishap strikes that has nothing to do with its levels.
The headroom is a sum of four parts: one linear in the levels, as when buffers share a memory; one linear in their
logarithms, as when a product is capped; a curve for each factor; and one in which factors interact. The trials decide
the size of each part, the relevance of each factor, and the rate of mishaps. The fit is by expectation propagation
(Rasmussen and Williams, Gaussian Processes for Machine Learning, 3.6), since Laplace's method blurs a sharp boundary.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr

from factorbench.analysis.design.space import Axis, Floats, Points, Space
from factorbench.analysis.optimiser.measurements import succeeded
from factorbench.analysis.optimiser.surrogate import ascent, invert, matern, product_of
from factorbench.analysis.study import Trial

_PART_VARIANCES = np.array([600.0, 200.0, 20.0, 20.0])
"""What is expected before any trial. The headroom wavers by 1 between set-ups, so these make a boundary sharp."""
_LEVEL_VARIANCE = 400.0
_DOUBT = 1.0
"""The prior standard deviation of each log parameter."""
_LENGTH = 0.4
_STEPS, _SWEEPS = 6, 4
_MOST_TO_FIT = 300
_NODES = np.linspace(-5, 5, 121)


@dataclass(frozen=True)
class Tally:
    """How many set-ups of each treatment passed and failed. Failures that levels cannot cause are left out."""

    points: Points
    passes: Floats
    failures: Floats

    @classmethod
    def of(cls, space: Space, trials: Sequence[Trial]) -> Self:
        counts: dict[tuple[int, ...], list[float]] = {}
        for trial in trials:
            if succeeded(trial) or not trial.blameless:
                counts.setdefault(tuple(space.point(trial.levels)), [0, 0])[not succeeded(trial)] += 1
        table = np.array(list(counts.values()), dtype=float).reshape(-1, 2)
        return cls(np.array(list(counts), dtype=np.int64).reshape(-1, len(space.axes)), *table.T)

    @cached_property
    def _rows(self) -> dict[bytes, int]:
        return {point.tobytes(): row for row, point in enumerate(self.points)}

    def at(self, points: Points) -> tuple[Floats, Floats]:
        """The passes and the failures of each point."""
        rows = [self._rows.get(point.tobytes(), -1) for point in points]
        return np.append(self.passes, 0)[rows], np.append(self.failures, 0)[rows]


@dataclass(frozen=True)
class _Kernel:
    tables: tuple[Floats, ...]
    """Per axis, between its levels: the covariance of the first three parts."""
    likeness: tuple[Floats, ...]
    """Per axis, its share in the covariance of the last part."""
    interacting: float

    @classmethod
    def of(cls, space: Space, parameters: Floats) -> Self:
        """`parameters` are the logarithms of each part's variance, then of each axis's relevance."""
        variances, relevances = np.split(np.exp(parameters), [len(_PART_VARIANCES)])
        tables, likeness = [], []
        for axis, relevance in zip(space.axes, relevances, strict=True):
            tables.append(relevance * np.tensordot(variances[:3], _shapes(axis), 1))
            likeness.append(matern(axis.distances * np.sqrt(relevance) / (2 * _LENGTH)))
        return cls(tuple(tables), tuple(likeness), variances[3])

    def between(self, left: Points, right: Points) -> Floats:
        added = sum(table[:, right[:, place]][left[:, place]] for place, table in enumerate(self.tables))
        return np.asarray(_LEVEL_VARIANCE + added + self.interacting * product_of(self.likeness, left, right))

    def own(self, points: Points) -> Floats:
        added = sum(table.diagonal()[points[:, place]] for place, table in enumerate(self.tables))
        return np.asarray(_LEVEL_VARIANCE + added + self.interacting)


def _shapes(axis: Axis) -> Floats:
    """The covariance between an axis's levels that each of the first three parts gives, at a variance of 1."""
    if axis.positions is None:
        changed = np.diag(axis.change > 0) / 4
        return np.array([changed, changed, np.eye(len(changed))])
    amounts = np.array(axis.levels, dtype=float)
    lines = [(line - line[axis.baseline]) / np.ptp(line) for line in (amounts, axis.positions)]
    return np.array([*(np.outer(line, line) for line in lines), matern(axis.distances / _LENGTH)])


@dataclass(frozen=True)
class FailureModel:
    points: Points
    kernel: _Kernel
    inverse: Floats
    weights: Floats
    mishaps: float
    """The share of set-ups that fail although there is headroom."""

    def risk(self, points: Points) -> Floats:
        """The chance that the levels make a set-up fail. It is some percent even for one that passed at a boundary."""
        across = self.kernel.between(points, self.points)
        variance = np.maximum(self.kernel.own(points) - ((across @ self.inverse) * across).sum(axis=1), 0)
        return np.asarray(ndtr(-(across @ self.weights) / np.sqrt(1 + variance)))


def fit(space: Space, tally: Tally) -> FailureModel | None:
    """None unless there are both passes and failures."""
    if not (tally.failures.any() and tally.passes.any()):
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(tally.points))[:_MOST_TO_FIT])
    points, passes, failures = tally.points[rows], tally.passes[rows], tally.failures[rows]
    expected = np.concatenate([np.log(_PART_VARIANCES), np.zeros(len(space.axes))])
    shapes = np.array([_shapes(axis)[:, at][:, :, at] for axis, at in zip(space.axes, points.T, strict=True)])
    parameters, mishaps = expected, 0.05
    # Each treatment's trials stand in the fit as one normal reading: its precision, and that times its value.
    precisions, pulls = np.zeros(len(points)), np.zeros(len(points))
    for step in range(_STEPS + 1):
        kernel = _Kernel.of(space, parameters)
        prior = kernel.between(points, points)
        for _ in range(_SWEEPS):
            inverse, weights = _solved(prior, precisions, pulls)
            variances = np.maximum(prior.diagonal() - ((prior @ inverse) * prior).sum(axis=1), 1e-6)
            others = 1 / np.maximum(1 / variances - precisions, 1e-8)
            centres = others * (prior @ weights / variances - pulls)
            means, variances, mishaps = _matched(centres, others, passes, failures, mishaps)
            wanted = np.maximum(1 / variances - 1 / others, 0)
            # All move at once, so each goes only half of the way.
            precisions = (precisions + wanted) / 2
            pulls = (pulls + means * (wanted + 1 / others) - centres / others) / 2
        inverse, weights = _solved(prior, precisions, pulls)
        if step < _STEPS:
            doubts = np.full(len(parameters), _DOUBT)
            slopes = _slopes(space, kernel, parameters, points, shapes)
            parameters = parameters + ascent(slopes, inverse, weights, (parameters - expected) / doubts, doubts)
    return FailureModel(points, kernel, inverse, weights, mishaps)


def _solved(prior: Floats, precisions: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """The inverse of the readings' covariance, and their weights in a prediction."""
    scale = np.sqrt(np.outer(precisions, precisions))
    inverse = scale * invert(np.eye(len(prior)) + scale * prior)[0]
    return inverse, pulls - inverse @ (prior @ pulls)


def _matched(
    centres: Floats, variances: Floats, passes: Floats, failures: Floats, mishaps: float
) -> tuple[Floats, Floats, float]:
    """Each headroom's mean and variance, from what the others predict and its own trials. Also the rate of mishaps."""
    headroom = centres[:, None] + np.sqrt(variances)[:, None] * _NODES
    log_fits = log_ndtr(headroom)
    by_mishap = mishaps * np.exp(log_fits)
    fails = by_mishap - np.expm1(log_fits)
    logs = passes[:, None] * log_fits + failures[:, None] * np.log(fails) - _NODES**2 / 2
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    means = (shares * headroom).sum(axis=1)
    spread = (shares * (headroom - means[:, None]) ** 2).sum(axis=1) + variances * (_NODES[1] - _NODES[0]) ** 2 / 12
    struck = failures @ (shares * by_mishap / fails).sum(axis=1)
    return means, spread, float((struck + 1.5) / (struck + passes.sum() + 20))


def _slopes(space: Space, kernel: _Kernel, parameters: Floats, points: Points, shapes: Floats) -> Floats:
    """The derivative of the prior covariance by each log parameter."""
    variances, relevances = np.split(np.exp(parameters), [len(_PART_VARIANCES)])
    parts = shapes * np.outer(relevances, variances[:3])[:, :, None, None]
    interaction = kernel.interacting * product_of(kernel.likeness, points, points)
    by_relevance = parts.sum(axis=1)
    for place, (axis, at) in enumerate(zip(space.axes, points.T, strict=True)):
        scaled = np.sqrt(3 * relevances[place]) * axis.distances[at][:, at] / (2 * _LENGTH)
        by_relevance[place] -= interaction * scaled**2 / (2 + 2 * scaled)
    return np.concatenate([parts.sum(axis=0), [interaction], by_relevance])
