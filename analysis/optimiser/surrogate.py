"""One Bayesian model of all set-ups so far: a Gaussian process that resists outliers.

Each factor has a curve with a size and a roughness of its own, whose covariance is k_i. The response has covariance
(prod(1 + g k_i) - 1) / g: the sum of the curves, plus their interactions shrunk by g. Quirks are added to it: what
a treatment shares only with its close neighbours, or with none. Slow drift and an offset per round and per board
are fitted beside it and left out of every prediction.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import median
from typing import Self

import numpy as np
from scipy.linalg import lapack

from factorbench.analysis.design.space import Floats, Mask, Points, Space
from factorbench.analysis.optimiser import outliers

_STEPS = 5
_OUTLIER_COST = 3.0
"""In log likelihood: about one set-up in twenty may be wild."""
_CLEAR_SUPPORT = 2.0
"""In log likelihood."""
_LEVEL_VARIANCE = 4.0
_FAVOUR = 4.0
_QUIRK_LENGTH = 0.15
_TYPICAL_LENGTH = 0.7
_USUAL_SCATTER = 0.05
"""Of a value. Replicates that agree better than this may do so by luck."""
_UNEXPLAINED = 0.08
"""The share of the values' variance that the curves are expected to leave."""
# A fit costs the cube of its points. Past these counts it uses an even sample of them.
_MOST_TO_TUNE = 150
_MOST_TO_FIT = 400


@dataclass(frozen=True)
class Data:
    points: Points
    values: Floats
    rounds: Points
    times: Floats
    counts: Floats
    """How many set-ups each value stands for."""
    boards: Points
    """Which of a pool's it came from, counted from 0."""

    def __len__(self) -> int:
        return len(self.values)

    def pooled(self) -> "Data":
        """Merges a round's replicates of a treatment into medians, in groups just large enough to be quick."""
        size = -(-len(self) // _MOST_TO_TUNE)
        if size == 1:
            return self
        cells: dict[tuple[int, ...], list[int]] = {}
        for row, cell in enumerate(np.column_stack([self.rounds, self.boards, self.points]).tolist()):
            cells.setdefault(tuple(cell), []).append(row)
        groups = [rows[start : start + size] for rows in cells.values() for start in range(0, len(rows), size)]
        first = [rows[0] for rows in groups]
        values, times = (
            np.array([median(column[rows].tolist()) for rows in groups]) for column in (self.values, self.times)
        )
        return replace(self._at(first), values=values, times=times, counts=np.array([float(len(g)) for g in groups]))

    def thinned(self, most: int) -> "Data":
        """At most this many rows, with an equal chance for every round, so that screening cannot crowd moves out."""
        if len(self) <= most:
            return self
        keys = np.random.default_rng(0).random(len(self)) * np.bincount(self.rounds)[self.rounds]
        return self._at(np.sort(np.argsort(keys)[:most]).tolist())

    def _at(self, rows: list[int]) -> "Data":
        return Data(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True)
class Warp:
    """Maps values to the model's scale, keeping their order: plain, or by logarithm where noise grows with them."""

    sign: float = 0.0
    """0 for plain, else the sign that all values share."""
    shift: float = 0.0
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def options(cls, values: Floats) -> list[Self]:
        warps = [cls()]
        for sign in (1.0, -1.0):
            sizes = sign * values
            if sizes.min() >= 0 and np.ptp(sizes) > 0:
                warps.append(cls(sign, 0.0 if sizes.min() > 0 else 0.05 * float(sizes.max())))
        return [
            replace(warp, centre=float(warp.apply(values).mean()), spread=float(warp.apply(values).std()) or 1.0)
            for warp in warps
        ]

    def apply(self, values: Floats) -> Floats:
        if self.sign:
            values = self.sign * np.log(np.maximum(self.sign * values + self.shift, 1e-300))
        return (values - self.centre) / self.spread

    def undo(self, warped: Floats) -> Floats:
        values = warped * self.spread + self.centre
        return self.sign * (np.exp(np.minimum(self.sign * values, 600)) - self.shift) if self.sign else values

    def log_slope(self, values: Floats) -> float:
        stretch = np.log(self.sign * values + self.shift).sum() if self.sign else 0.0
        return float(-stretch - len(values) * np.log(self.spread))


@dataclass(frozen=True)
class Surrogate:
    data: Data
    warp: Warp
    parameters: Floats
    """Logarithms of: each curve's variance, each curve's length, g, and five variances: of quirks that neighbours
    share, of those that they do not, of drift, of rounds and of noise."""
    curves: tuple[Floats, ...]
    """Per axis, 1 + g k_i between its levels."""
    nearness: tuple[Floats, ...]
    """Per axis, how much of a quirk two levels share."""
    between: Floats
    """The covariance of the data."""
    inverse: Floats
    weights: Floats
    wild: Floats
    """The extra variance that each value needs; 0 unless it is an outlier."""
    evidence: float

    @property
    def noise(self) -> float:
        """Variance per set-up, on the model's scale."""
        return float(np.exp(self.parameters[-1]))

    @property
    def rough(self) -> bool:
        """Whether treatments have quirks that compare with the noise."""
        return bool(np.exp(self.parameters[-5:-3]).sum() > 0.7 * self.noise)

    @property
    def strays(self) -> Points:
        """The set-ups whose values lie over five noise deviations from what all the others predict."""
        return np.asarray(self.data.points[self.wild > 25 * self.noise])

    @property
    def erratic(self) -> bool:
        """Whether a treatment gave both usual values and a wild one: that is the device's doing, not the fit's."""
        usual = {row.tobytes() for row in self.data.points[self.wild == 0]}
        return any(row.tobytes() in usual for row in self.strays)

    def levelled(self, values: Floats, boards: Points) -> Floats:
        """The values that a pool's average board would have given."""
        if not self.data.boards.any():
            return values
        offsets = _between_boards(boards, self.data.boards) @ self.weights
        return self.warp.undo(self.warp.apply(values) - offsets)

    @property
    def steadied(self) -> Floats:
        """The data's values on the model's scale, less the drift and the offsets of their rounds and boards."""
        passing = np.tensordot(np.exp(self.parameters[-3:-1]), _over_time(self.data), 1) @ self.weights
        return np.asarray(self.warp.apply(self.levelled(self.data.values, self.data.boards)) - passing)

    def mean(self, points: Points) -> Floats:
        return self._prior(points, self.data.points) @ self.weights

    def predict(self, points: Points) -> tuple[Floats, Floats]:
        """The mean and its variance."""
        across, own = self._prior(points, self.data.points), self._prior(*[self.data.points[:1]] * 2)[0]
        return across @ self.weights, np.maximum(own - ((across @ self.inverse) * across).sum(axis=1), 1e-12)

    def covariance(self, points: Points) -> Floats:
        across = self._prior(points, self.data.points)
        return self._prior(points, points) - across @ self.inverse @ across.T

    def likeness(self, left: Points, right: Points) -> Floats:
        """From 1 for the same treatment towards 0, the sooner the more the factors that differ matter."""
        return product_of(self.nearness, left, right)

    @cached_property
    def matters(self) -> Mask:
        """For each axis, whether the values are clearly likelier with its curve than without."""
        return np.array([self._support(place) > _CLEAR_SUPPORT for place in range(len(self.curves))])

    def _support(self, place: int) -> float:
        curves, nearness = list(self.curves), list(self.nearness)
        curves[place], nearness[place] = (
            np.full_like(curves[place], curves[place].mean()),
            np.ones_like(nearness[place]),
        )
        idle, points = replace(self, curves=tuple(curves), nearness=tuple(nearness)), self.data.points
        inverse, log_determinant = invert(self.between + idle._prior(points, points) - self._prior(points, points))
        values = self.warp.apply(self.data.values)
        misfit = values @ inverse @ values - values @ self.weights
        return float(misfit + log_determinant - np.linalg.slogdet(self.between)[1]) / 2

    def unfamiliarity(self, points: Points) -> Floats:
        """The variance of the quirks that each point may have, and that no measured treatment has shown."""
        shared, own = np.exp(self.parameters[-5:-3])
        likeness = self.likeness(points, self.data.points).max(axis=1)
        return np.asarray(shared * (1 - likeness**2) + own * (likeness < 1))

    def _prior(self, left: Points, right: Points) -> Floats:
        coupling, shared, own = np.exp(self.parameters[-6:-3])
        product, likeness = product_of(self.curves, left, right), self.likeness(left, right)
        return np.asarray((product - 1) / coupling + shared * likeness + own * (likeness == 1) + _LEVEL_VARIANCE)


def product_of(tables: Sequence[Floats], left: Points, right: Points) -> Floats:
    product = np.ones((len(left), len(right)))
    for place, table in enumerate(tables):
        product *= table.take(right[:, place], axis=1).take(left[:, place], axis=0)
    return product


def _between_boards(left: Points, right: Points) -> Floats:
    """The covariance of offsets that add up to nothing over the boards, and may be as large as anything measured."""
    return _LEVEL_VARIANCE * np.where(left[:, None] == right, 1.0, 0.0) - _LEVEL_VARIANCE / len(np.unique(right))


def _over_time(data: Data) -> Floats:
    """The covariances of drift and of the rounds' offsets, at a variance of 1."""
    apart = np.abs(data.times[:, None] - data.times) / (np.ptp(data.times) or 1.0)
    return np.array([np.exp(-2 * apart), data.rounds[:, None] == data.rounds])


def fit(space: Space, data: Data, favoured: Collection[int] = ()) -> Surrogate:
    """The curves of the axes in `favoured` are expected to be the larger ones."""
    data = replace(data, values=outliers.tamed(space, data.points, data.values)).pooled()
    sample = data.thinned(_MOST_TO_TUNE)
    sizes = np.array([_FAVOUR if place in favoured else 1.0 for place in range(len(space.axes))])
    sizes /= sizes.sum()
    start, _ = _priors(sizes, 1.0, _UNEXPLAINED)
    rivals = (_tune(space, sample, sizes, warp, start, 2) for warp in Warp.options(data.values))
    model = max(rivals, key=lambda model: model.evidence)
    model = _tune(space, sample, sizes, model.warp, model.parameters, _STEPS)
    if sample is data:
        return model
    return _tune(space, data.thinned(_MOST_TO_FIT), sizes, model.warp, model.parameters, 3, learn=False)


def _priors(sizes: Floats, variance: float, noise: float) -> tuple[Floats, Floats]:
    """Means and standard deviations of the log parameters, given the variance of the values that are not wild.

    `noise` is a share of that variance. Whatever else the curves leave unexplained is expected to be quirks.
    """
    quirks = np.array([0.01, 0.004]) + max(_UNEXPLAINED - noise, 0) * np.array([0.7, 0.3])
    disturbances = np.array([*quirks, 0.01, 0.002, noise]) * variance
    lengths, coupling = [_TYPICAL_LENGTH] * len(sizes), 1 / variance
    means = np.log([*(0.5 * variance * sizes), *lengths, coupling, *disturbances])
    return means, np.array([2.3] * len(sizes) + [0.65] * len(sizes) + [1.5, 2.0, 2.0, 2.0, 2.0, 0.8])


def matern(distances: Floats) -> Floats:
    """The correlation (Matern 3/2) at these distances, in lengths."""
    scaled = np.sqrt(3) * distances
    return np.asarray((1 + scaled) * np.exp(-scaled))


def _curve(distances: Floats, log_variance: float, log_length: float) -> tuple[Floats, Floats]:
    """The covariance between an axis's levels (Matern 3/2), and its derivative by the log length."""
    scaled = distances * np.sqrt(3) / np.exp(log_length)
    decay = np.exp(log_variance - np.minimum(scaled, 30))
    return (1 + scaled) * decay, scaled**2 * decay


def _tune(
    space: Space, data: Data, sizes: Floats, warp: Warp, parameters: Floats, steps: int, *, learn: bool = True
) -> Surrogate:
    """Climbs to the most probable parameters by average-information steps, marking outliers on the way."""
    axes, values = len(space.axes), warp.apply(data.values)
    # One listed level says nothing of the next.
    distances = [axis.distances * (100 if axis.positions is None else 1) for axis in space.axes]
    cells = [data.points[:, p, None] * len(axis.levels) + data.points[:, p] for p, axis in enumerate(space.axes)]
    relevance = np.exp(0.4 * (parameters[:axes] - parameters[:axes].max()))
    nearness = tuple(np.exp(-r * axis.distances / _QUIRK_LENGTH) for r, axis in zip(relevance, space.axes, strict=True))
    near = np.prod([each.take(cell) for each, cell in zip(nearness, cells, strict=True)], axis=0)
    shapes = np.array([near, near == 1, *_over_time(data), np.diag(1 / data.counts)])
    wild, level = np.zeros(len(data)), _LEVEL_VARIANCE + _between_boards(data.boards, data.boards)
    alike = data.boards[:, None] == data.boards
    within = values - alike @ values / alike.sum(axis=1)
    groupings = outliers.kin(space, data.points, data.values)
    disagreement, among_kin = (outliers.disagreement(which, values) for which in groupings)
    for step in range(steps + 1):
        variance = max(float(within[wild == 0].var()), 1e-2) if not wild.all() else 1.0
        means, deviations = _priors(sizes, variance, _noise_share(data.values, warp, disagreement, variance))
        coupling = np.exp(parameters[-6])
        curves = [_curve(each, parameters[p], parameters[axes + p]) for p, each in enumerate(distances)]
        mains = np.array([curve.take(cell) for (curve, _), cell in zip(curves, cells, strict=True)])
        terms = 1 + coupling * mains
        product = terms.prod(axis=0)
        disturbances = np.exp(parameters[-5:])[:, None, None] * shapes
        nuisance = disturbances.sum(axis=0) + np.diag(wild + 1e-10 * product.max() / coupling)
        between = (product - 1) / coupling + level + nuisance
        inverse, log_determinant = invert(between)
        weights = inverse @ values
        if step == steps:
            break
        if learn:
            others = product / terms
            by_variance = others * mains
            by_length = others * [slope.take(cell) for (_, slope), cell in zip(curves, cells, strict=True)]
            by_coupling = by_variance.sum(axis=0) - (product - 1) / coupling
            slopes = np.concatenate([by_variance, by_length, [by_coupling], disturbances])
            parameters = parameters + ascent(slopes, inverse, weights, (parameters - means) / deviations, deviations)
            parameters[-1] = max(parameters[-1], np.log(outliers.SMALLEST_NOISE))
        if step < steps - 1:
            unvouched = np.minimum(disagreement, among_kin) > outliers.OUTLIER_Z**2 * np.exp(parameters[-1])
            wild = outliers.wildness(inverse, weights, wild) * unvouched
    evidence = (
        -0.5 * (values @ weights + log_determinant + (((parameters - means) / deviations) ** 2).sum())
        + warp.log_slope(data.values)
        - _OUTLIER_COST * np.count_nonzero(wild)
    )
    fitted = tuple(1 + coupling * curve for curve, _ in curves)
    return Surrogate(data, warp, parameters, fitted, nearness, between, inverse, weights, wild, evidence)


def ascent(slopes: Floats, inverse: Floats, weights: Floats, prior_z: Floats, deviations: Floats) -> Floats:
    pushed = slopes @ weights
    traces = slopes.reshape(len(slopes), -1) @ inverse.ravel()
    gradient = 0.5 * (pushed @ weights - traces) - prior_z / deviations
    # The diagonal term damps the step where the data say little, since average information is then too small.
    information = 0.5 * pushed @ inverse @ pushed.T + np.diag(deviations**-2 + 0.25 * np.abs(gradient) + 0.1)
    return np.asarray(np.clip(np.linalg.solve(information, gradient), -1.5, 1.5))


def _noise_share(values: Floats, warp: Warp, disagreement: Floats, variance: float) -> float:
    """A generous guess. Only replicates tell noise from quirks, and they are too few to sway the fit unaided."""
    if not len(gaps := disagreement[np.isfinite(disagreement)]):
        return _UNEXPLAINED
    usual = _USUAL_SCATTER * (1 if warp.sign else np.median(np.abs(values))) / warp.spread
    return float(np.clip(max(min(usual**2 / variance, _UNEXPLAINED), 1.5 * np.median(gaps) / variance), 0.003, 0.5))


def invert(matrix: Floats) -> tuple[Floats, float]:
    root = np.linalg.cholesky(matrix)
    inverse_root, _ = lapack.dtrtri(root, lower=True)
    return inverse_root.T @ inverse_root, float(2 * np.log(np.diag(root)).sum())


def data_of(
    points: Points, values: Sequence[float], rounds: Sequence[int], times: Sequence[int], boards: Points
) -> Data:
    counts = np.ones(len(points))
    return Data(points, np.array(values, dtype=float), np.array(rounds), np.array(times, float), counts, boards)
