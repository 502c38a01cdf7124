"""Simulated devices on which some settings fail, for the optimiser's benchmark.

Each seed draws the ranges, the curves and where the failures lie. A trial has lognormal noise of 4%.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from landscapes import NOISE, Floats
from scipy.special import expit

from factorbench.analysis.study import LETTERS, Factor, Goal, Levels

Surface = Callable[[Floats], Floats]
"""A function of positions, which run from 0 to 1 along each factor's range on a log scale."""
_SAFE = 0.02
"""The best settings are those that the levels make fail no more often than this."""


@dataclass
class FailingDevice:
    factors: tuple[Factor, ...]
    speed: Surface
    risk: Surface
    """The chance that the levels make a trial fail."""
    rng: np.random.Generator
    mishaps: float = 0.0
    """The chance that a trial fails whatever its levels."""
    goal: Goal = "maximize"

    def _positions(self, levels: Levels) -> Floats:
        return np.array([_position(factor, float(levels[factor.name])) for factor in self.factors])

    @cached_property
    def baseline(self) -> float:
        return float(self.speed(self._positions({factor.name: factor.levels[0] for factor in self.factors})))

    @cached_property
    def best_gain(self) -> float:
        """By a random search that closes in on its best points."""
        rng, switches = np.random.default_rng(0), [factor.span is None for factor in self.factors]
        points = rng.random((4000, len(switches)))
        for width in np.geomspace(0.3, 0.003, 14):
            points = np.where(switches, points.round(), points)
            speeds = np.where(self.risk(points) <= _SAFE, self.speed(points), 0)
            best = points[np.argsort(-speeds)[:20]]
            points = np.vstack([best, np.clip(best.repeat(50, 0) + rng.normal(0, width, (1000, len(switches))), 0, 1)])
        return float(speeds.max()) - self.baseline

    def fall_chance(self, levels: Levels) -> float:
        return float(self.risk(self._positions(levels)))

    def gain(self, levels: Levels) -> float:
        """A set-up that fails gains nothing."""
        return (float(self.speed(self._positions(levels))) - self.baseline) * (1 - self.fall_chance(levels))

    def measure(self, levels: Levels) -> float | None:
        if self.rng.random() < self.fall_chance(levels) or self.rng.random() < self.mishaps:
            return None
        return float(self.speed(self._positions(levels)) * self.rng.lognormal(0, NOISE))


def _position(factor: Factor, level: float) -> float:
    if factor.span is None:
        return level
    return float(np.log(level / factor.span[0]) / np.log(factor.span[1] / factor.span[0]))


def _knobs(rng: np.random.Generator, count: int, switches: int = 0) -> tuple[tuple[Factor, ...], Floats]:
    """The factors, and how many times its baseline the top of each one's range is."""
    lows, ratios = rng.choice([1, 16, 100, 256, 2048], count), rng.choice([16, 64, 256], count)
    knobs = [
        Factor(f"knob{place}", LETTERS[place], (low, 2 * low), (low, low * ratio))
        for place, (low, ratio) in enumerate(zip(lows.tolist(), ratios.tolist(), strict=True))
    ]
    flags = [Factor(f"switch{place}", LETTERS[place], (0, 1)) for place in range(count, count + switches)]
    return (*knobs, *flags), ratios.astype(float)


def _rising(rng: np.random.Generator, count: int) -> Surface:
    """Each of the first factors helps, with returns that diminish slowly or soon."""
    weights, bends = rng.uniform(0.3, 1, count), rng.uniform(0.1, 3, count)
    return lambda x: 100 * (1 + (weights * np.expm1(-bends * x[..., :count]) / np.expm1(-bends)).sum(axis=-1))


def _hills(rng: np.random.Generator, count: int) -> Surface:
    """Each of the first factors has a best level, mostly in the upper half of its range."""
    weights, tops = rng.uniform(0.2, 0.7, count), rng.uniform(0.4, 1.1, count)
    return lambda x: 100 * np.exp((weights * (1 - (1 - x[..., :count] / tops) ** 2)).sum(axis=-1))


def _beyond(used: Surface, rng: np.random.Generator, count: int, softness: float = 0) -> Surface:
    """Fails where `used` passes a budget that 15 to 50% of all settings keep. It wavers by the share `softness`."""
    budget = float(np.quantile(used(rng.random((2000, count))), rng.uniform(0.15, 0.5)))
    budget = max(budget, 2.5 * float(used(np.zeros(count))))
    return lambda x: expit(np.log(used(x) / budget) / (softness or 1e-9))


def _memory(rng: np.random.Generator, softness: float = 0) -> FailingDevice:
    """Five buffers help until together they outgrow the memory."""
    factors, ratios = _knobs(rng, 5)
    sizes = rng.lognormal(0, 0.7, 5) / ratios
    risk = _beyond(lambda x: (sizes * ratios**x).sum(axis=-1), rng, 5, softness)
    return FailingDevice(factors, _rising(rng, 5), risk, rng)


def _threads(rng: np.random.Generator) -> FailingDevice:
    """The first factor counts threads, and each has its own copy of two of the four buffers."""
    factors, ratios = _knobs(rng, 5)
    sizes = rng.lognormal(0, 0.5, 5) / ratios

    def used(x: Floats) -> Floats:
        parts = sizes * ratios**x
        return np.asarray(4 * parts[..., 0] * (parts[..., 1] + parts[..., 2]) + parts[..., 3] + parts[..., 4])

    return FailingDevice(factors, _rising(rng, 5), _beyond(used, rng, 5), rng)


def _pair(rng: np.random.Generator) -> FailingDevice:
    """A switch and a large level of one knob each help, and fail together. The last knob and switch do nothing."""
    factors, _ = _knobs(rng, 4, 2)
    hills, bonus, edge = _hills(rng, 3), rng.uniform(0.1, 0.5), rng.uniform(0.1, 0.5)
    return FailingDevice(
        factors, lambda x: hills(x) * (1 + bonus * x[..., 4]), lambda x: 1.0 * (x[..., 0] > edge) * x[..., 4], rng
    )


def _band(rng: np.random.Generator) -> FailingDevice:
    """A stretch in the middle of one range fails, and better levels lie beyond it."""
    factors, _ = _knobs(rng, 4)
    middle, reach = rng.uniform(0.4, 0.6), rng.uniform(0.1, 0.2)
    return FailingDevice(factors, _rising(rng, 3), lambda x: np.asarray(np.abs(x[..., 0] - middle) < reach, float), rng)


def _chance(rng: np.random.Generator) -> FailingDevice:
    """10 to 30% of all trials fail, whatever their levels."""
    factors, _ = _knobs(rng, 4, 1)
    return FailingDevice(factors, _hills(rng, 3), lambda x: 0 * x[..., 0], rng, rng.uniform(0.1, 0.3))


def _stages(rng: np.random.Generator) -> FailingDevice:
    """Three to six stages in series share the memory, so the slowest counts most. One trial in twenty fails anyhow."""
    count = int(rng.integers(3, 7))
    factors, ratios = _knobs(rng, count, 1)
    delays, sizes = rng.lognormal(0, 0.5, count), rng.lognormal(0, 0.7, count) / ratios
    risk = _beyond(lambda x: (sizes * ratios ** x[..., :count]).sum(axis=-1), rng, count + 1)
    return FailingDevice(
        factors, lambda x: 100 / (0.3 + (delays * ratios ** (-0.6 * x[..., :count])).sum(axis=-1)), risk, rng, 0.05
    )


def _watermarks(rng: np.random.Generator) -> FailingDevice:
    """In each of two pairs of factors, the first must not get far ahead of the second, which has its own best level."""
    factors, _ = _knobs(rng, 5)
    rising, hills, leads = _rising(rng, 2), _hills(rng, 2), rng.uniform(0.02, 0.2, 2)
    return FailingDevice(
        factors,
        lambda x: rising(x) * hills(1 - x[..., 2:]) / 100,
        lambda x: np.asarray((x[..., :2] - x[..., 2:4] > leads).any(axis=-1), float),
        rng,
    )


def _islands(rng: np.random.Generator) -> FailingDevice:
    """Five round patches fail, each across two factors."""
    factors, _ = _knobs(rng, 4, 1)
    patches = [(rng.choice(4, 2, replace=False), rng.uniform(0.3, 1, 2), rng.uniform(0.15, 0.3)) for _ in range(5)]

    def risk(x: Floats) -> Floats:
        inside = [np.linalg.norm(x[..., places] - centre, axis=-1) < radius for places, centre, radius in patches]
        return np.asarray(1.0 * np.any(inside, axis=0))

    return FailingDevice(factors, _hills(rng, 4), risk, rng)


def _features(rng: np.random.Generator) -> FailingDevice:
    """Each of two switches speeds the work up and takes a part of the memory, which three buffers share."""
    factors, ratios = _knobs(rng, 4, 2)
    sizes, taken, bonuses = rng.lognormal(0, 0.7, 3) / ratios[:3], rng.uniform(0.2, 1, 2), rng.uniform(0.05, 0.3, 2)
    rising = _rising(rng, 3)
    risk = _beyond(lambda x: (sizes * ratios[:3] ** x[..., :3]).sum(axis=-1) * (1 + x[..., 4:] @ taken), rng, 6)
    return FailingDevice(factors, lambda x: rising(x) * (1 + x[..., 4:] @ bonuses), risk, rng)


def _deadline(rng: np.random.Generator) -> FailingDevice:
    """Large batches and deep queues are fast, but a watchdog strikes unless enough workers drain them in time."""
    factors, _ = _knobs(rng, 5)
    rising, hills, weights = _rising(rng, 2), _hills(rng, 2), rng.uniform(1.5, 3, 3) * [1, 1, -1]
    risk = _beyond(lambda x: np.exp(x[..., :3] @ weights), rng, 5, softness=0.02)
    return FailingDevice(factors, lambda x: rising(x) * hills(x[..., 2:] * 1.5) / 100, risk, rng)


def _two_caps(rng: np.random.Generator) -> FailingDevice:
    """The product of the first two factors is capped, and so is a sum of the second, third and fourth."""
    factors, ratios = _knobs(rng, 5, 1)
    handles = _beyond(lambda x: (ratios[:2] ** x[..., :2]).prod(axis=-1) ** 0.5, rng, 6)
    memory = _beyond(lambda x: (ratios[1:4] ** (x[..., 1:4] - 1)).sum(axis=-1), rng, 6)
    return FailingDevice(factors, _hills(rng, 5), lambda x: np.maximum(handles(x), memory(x)), rng)


FAMILIES: dict[str, Callable[[np.random.Generator], FailingDevice]] = {
    "memory": _memory,
    "memory-threads": _threads,
    "memory-soft": lambda rng: _memory(rng, softness=0.04),
    "pair": _pair,
    "band": _band,
    "chance": _chance,
    "stages": _stages,
    "watermarks": _watermarks,
    "islands": _islands,
    "features": _features,
    "deadline": _deadline,
    "two-caps": _two_caps,
}
BUDGETS = ("memory", "memory-threads")
HELD_OUT = ("features", "deadline", "two-caps")
"""Never run while the search was being developed. Whoever tunes on them should write others."""


def failing(family: str, seed: int) -> FailingDevice:
    return FAMILIES[family](np.random.default_rng([seed, 100 + list(FAMILIES).index(family)]))
