"""The settings that may be tried, as a grid: a point holds one index into each factor's levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, log2, log10
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from factorbench.analysis.steps import multiple, multiples_within
from factorbench.analysis.study import Factor, Level, Levels

Floats = NDArray[np.float64]
Points = NDArray[np.int64]
Mask = NDArray[np.bool_]
Reach = Literal["at", "above", "below"]
Term = tuple[str, Level, Reach]
"""A factor's name and a level: that one alone, or also every level above or below it."""
Region = tuple[Term, ...]

_GRID_STEPS = 48
# Settings mostly act by ratios. A linear share keeps the top of a wide range from being a single step.
_LINEAR_SHARE = 0.25


def is_numeric(factor: Factor) -> bool:
    return not any(isinstance(level, bool | str) for level in factor.levels)


def reach_of(factor: Factor, level: Level) -> Reach:
    """Which way leads on from a level, away from the baseline."""
    if not is_numeric(factor) or level == factor.levels[0]:
        return "at"
    return "above" if float(level) > float(factor.levels[0]) else "below"


def reaches(level: Level, limit: Level, reach: Reach) -> bool:
    if reach == "at":
        return level == limit
    return float(level) >= float(limit) if reach == "above" else float(level) <= float(limit)


def is_within(levels: Levels, region: Region) -> bool:
    return all(reaches(levels[name], level, reach) for name, level, reach in region)


def is_excluded(factor: Factor, level: Level, named: Level) -> bool:
    """Whether an exclusion that names a level of this factor covers `level`.

    A moved level is only a variant of `high`, and has its code, so it inherits what is forbidden to `high`.
    """
    if factor.span is None or isinstance(named, str):
        return level == named
    if factor.levels[1:] == (named,):
        return level != factor.levels[0] and reach_of(factor, level) == reach_of(factor, named)
    return reaches(level, named, reach_of(factor, named))


def nearest_levels(factor: Factor, values: Sequence[float]) -> list[Level]:
    """For each, the nearest that the factor may take: within its range, on its step, and whole if its levels are."""
    assert factor.span is not None
    whole = all(isinstance(level, int) for level in factor.levels)
    step = factor.step or (1 if whole else None)
    least, most = multiples_within(factor.span, step) if step else factor.span
    if least > most:
        return [factor.levels[0] for _ in values]
    if step:
        values = [multiple(round(value / step), step) for value in values]
    inside = [min(max(value, least), most) for value in values]
    return [level if whole else float(level) for level in inside]


@dataclass(frozen=True)
class Axis:
    factor: Factor
    levels: tuple[Level, ...]
    positions: Floats | None
    """Where each level lies between 0 and 1. None for a factor that keeps to its listed levels."""

    @classmethod
    def of(cls, factor: Factor, *, movable: bool) -> Self:
        if factor.span is None or not movable:
            return cls(factor, factor.levels, None)
        listed = [float(level) for level in factor.levels]
        ends = min(*factor.span, *listed), max(*factor.span, *listed)
        whole = all(isinstance(level, int) for level in factor.levels)
        scale = _Scale.of(ends, listed, whole)
        grid = scale.grid()
        rounding = _round_in_binary if whole and _is_binary(factor) else _round
        rounded = [rounding(value, gap) for value, gap in zip(grid, np.gradient(grid), strict=True)][1:-1]
        levels = {*factor.levels, *nearest_levels(factor, [*factor.span, *rounded, *_doublings(factor)])}
        ordered = tuple(sorted(levels, key=float))
        return cls(factor, ordered, scale.position(np.array(ordered, dtype=float)))

    @cached_property
    def baseline(self) -> int:
        return self.levels.index(self.factor.levels[0])

    @cached_property
    def distances(self) -> Floats:
        """Between every two levels. Listed levels are all a whole range apart."""
        if self.positions is None:
            return 1 - np.eye(len(self.levels))
        return np.abs(self.positions[:, None] - self.positions)

    @cached_property
    def change(self) -> Floats:
        """How far each level is from the baseline, from 0 to 1."""
        if self.positions is not None:
            return np.abs(self.positions - float(self.positions[self.baseline]))
        if not is_numeric(self.factor):
            return np.where(np.arange(len(self.levels)) == self.baseline, 0.0, 1.0)
        distance = np.abs(np.array(self.levels, dtype=float) - float(self.factor.levels[0]))
        return np.asarray(distance / distance.max())

    @cached_property
    def is_round(self) -> Mask:
        """For each level, whether the search tries it early: all, or the listed ones and any doublings."""
        if self.positions is None or not (doublings := _doublings(self.factor)):
            return np.ones(len(self.levels), dtype=bool)
        return np.isin(np.array(self.levels), [*self.factor.levels, *nearest_levels(self.factor, doublings)])

    @cached_property
    def nearest_round(self) -> Points:
        """For each level."""
        options = np.flatnonzero(self.is_round)
        return np.asarray(options[self.distances[:, options].argmin(axis=1)])

    def index(self, level: Level) -> int:
        if self.positions is None or level in self.levels:
            return self.levels.index(level)
        return int(np.abs(np.array(self.levels, dtype=float) - float(level)).argmin())


@dataclass(frozen=True)
class _Scale:
    """Logarithmic, but linear within `knee` of zero, so that a range may hold zero and negative levels."""

    low: float
    high: float
    knee: float

    @classmethod
    def of(cls, ends: tuple[float, float], listed: Sequence[float], whole: bool) -> Self:
        low, high = ends
        if low > 0 or high < 0:
            return cls(low, high, min(abs(low), abs(high)) / 10)
        nearest = min(abs(level) for level in (*listed, *ends) if level)
        knee = nearest if low < 0 < high else nearest / 4
        # A count that runs from 0 into the thousands acts by ratios, wherever its listed levels lie.
        return cls(low, high, max(1.0, min(knee, 4 * (high - low) ** 0.5)) if whole else knee)

    def position(self, values: Floats) -> Floats:
        start, end = np.arcsinh(np.array([self.low, self.high]) / self.knee)
        by_ratio = (np.arcsinh(values / self.knee) - start) / (end - start)
        by_difference = (values - self.low) / (self.high - self.low)
        return np.asarray((1 - _LINEAR_SHARE) * by_ratio + _LINEAR_SHARE * by_difference)

    def grid(self) -> Floats:
        start, end = np.arcsinh(np.array([self.low, self.high]) / self.knee)
        fine = self.knee * np.sinh(np.linspace(start, end, 400))
        return np.asarray(np.interp(np.linspace(0, 1, _GRID_STEPS + 1), self.position(fine), fine))


def _round(value: float, gap: float) -> float:
    """To the fewest digits that keep neighbours on the grid apart."""
    return round(float(value), -floor(log10(gap / 2)))


def _doublings(factor: Factor) -> list[int]:
    """The powers of two up to a `max` that is one, and the few counts below 4. For any other factor, none.

    Programs often round such a level to a power of two, or run best at one.
    """
    assert factor.span is not None
    low, high = factor.span
    if not (all(isinstance(level, int) for level in factor.levels) and 0 <= low < high and log2(high).is_integer()):
        return []
    return [0, 3, *(2**power for power in range(int(high).bit_length()))]


def _is_binary(factor: Factor) -> bool:
    """Whether its levels look like sizes of pages or rings. Programs often refuse those unless they are aligned."""
    return all(int(level) % 16 == 0 and (int(level) % 100 or not level) for level in factor.levels)


def _round_in_binary(value: float, gap: float) -> float:
    """To the number within half a gap of the grid that is a multiple of the largest power of two."""
    unit = 2.0 ** ceil(log2(gap))
    if abs(unit * round(value / unit) - value) > gap / 2:
        unit /= 2
    return unit * round(value / unit)


@dataclass(frozen=True)
class Space:
    axes: tuple[Axis, ...]
    forbidden: tuple[Mapping[int, Mask], ...] = ()
    """Regions, each as the levels that it covers on some axes."""
    required: tuple[Mapping[int, Mask], ...] = ()
    """When there are any, a point must lie in one of these regions."""
    ruled_out: frozenset[bytes] = frozenset()
    """Single points, each as its bytes."""

    @cached_property
    def baseline(self) -> Points:
        return np.array([axis.baseline for axis in self.axes])

    @property
    def movable(self) -> list[int]:
        return [place for place, axis in enumerate(self.axes) if axis.positions is not None]

    def point(self, levels: Levels) -> Points:
        return np.array([axis.index(levels[axis.factor.name]) for axis in self.axes])

    def levels(self, point: Points) -> dict[str, Level]:
        return {axis.factor.name: axis.levels[index] for axis, index in zip(self.axes, point, strict=True)}

    def change(self, points: Points) -> Floats:
        return np.asarray(sum(axis.change[points[..., place]] for place, axis in enumerate(self.axes)))

    def rounded(self, points: Points) -> Points:
        return np.stack([axis.nearest_round[points[..., place]] for place, axis in enumerate(self.axes)], axis=-1)

    def line(self, point: Points, place: int) -> Points:
        """The point with every level of one axis."""
        line = np.tile(point, (len(self.axes[place].levels), 1))
        line[:, place] = np.arange(len(line))
        return line

    def variants(self, point: Points) -> Points:
        """The point with any one factor at any level."""
        return np.vstack([self.line(point, place) for place in range(len(self.axes))])

    def without(self, regions: Iterable[Mapping[int, Mask]]) -> Self:
        return replace(self, forbidden=(*self.forbidden, *regions))

    def allows(self, points: Points) -> Mask:
        allowed = np.full(points.shape[:-1], not self.required)
        for region in self.required:
            allowed |= _within(region, points)
        for region in self.forbidden:
            allowed &= ~_within(region, points)
        if self.ruled_out:
            rows = points.reshape(-1, len(self.axes))
            allowed &= np.array([row.tobytes() not in self.ruled_out for row in rows], bool).reshape(allowed.shape)
        return allowed


def _within(region: Mapping[int, Mask], points: Points) -> Mask:
    return np.asarray(np.all([covered[points[..., place]] for place, covered in region.items()], axis=0))
