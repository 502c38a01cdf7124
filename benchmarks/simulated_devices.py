"""Simulated five-factor devices with a known truth, for the optimiser's benchmark.

Each seed draws the ranges, which factors matter, their curves and the goal. Noise is 4% of the baseline per set-up.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from factorbench.analysis.study import LETTERS, Factor, Goal, Levels

Floats = NDArray[np.float64]
Curve = Callable[[Floats], Floats]

KINDS = ("flat", "saturating", "peaked", "interacting", "harmful")
TROUBLES = ("clean", "troubled")
"""A troubled device drifts, gives outliers and fails trials, all at once."""
CLIFFS = ("drops", "crashes", "plateau")
BASELINE = 100.0
NOISE = 4.0
_FACTORS = 5


@dataclass
class Device:
    factors: tuple[Factor, ...]
    goal: Goal
    shape: Callable[[Floats], Floats]
    """The benefit at positions from 0 to 1 along each factor's range, on a log scale."""
    best_gain: float
    trouble: str
    rng: np.random.Generator
    trials: int = 0
    _scale: float = field(init=False)

    def __post_init__(self) -> None:
        self._scale = self.best_gain / (_highest(self.shape, self.factors) or 1.0)
        self._drift = self.rng.choice([-1, 1]) * self.rng.uniform(0.05, 0.15) * BASELINE
        self._phase = self.rng.uniform(0, 2 * np.pi)

    def gain(self, levels: Levels) -> float:
        positions = np.array([_position(factor, float(levels[factor.name])) for factor in self.factors])
        return self._scale * float(self.shape(positions) - self.shape(np.zeros(_FACTORS)))

    def measure(self, levels: Levels) -> float | None:
        self.trials += 1
        response = BASELINE + self.gain(levels) * (1 if self.goal == "maximize" else -1) + self.rng.normal(0, NOISE)
        if self.trouble == "clean":
            return float(response)
        response += self._drift * self.trials / 120 + 0.5 * NOISE * np.sin(self.trials / 12 + self._phase)
        if self.rng.random() < 0.05:
            response *= self.rng.uniform(1.3, 3) ** self.rng.choice([-1, 1])
        if self.rng.random() < 0.08:
            return None
        return float(response)


def device(kind: str, trouble: str, seed: int, gains: tuple[float, float]) -> Device:
    """`gains` bounds the best possible gain, in noise deviations."""
    rng = np.random.default_rng([seed, KINDS.index(kind), TROUBLES.index(trouble)])
    switches = int(rng.integers(3))
    factors = [_switch(place) if place < switches else _knob(place, rng) for place in range(_FACTORS)]
    best_gain = 0.0 if kind == "flat" else NOISE * rng.uniform(*gains)
    goal: Goal = "maximize" if rng.random() < 0.5 else "minimize"
    return Device(tuple(factors), goal, _shape(kind, switches, rng), best_gain, trouble, rng)


def lone_factor(seed: int) -> Device:
    """A device on which one factor gains three times the noise and the others do nothing."""
    rng = np.random.default_rng([seed, len(KINDS)])
    switches, place, curve = int(rng.integers(4)), int(rng.integers(_FACTORS)), _saturating(rng)
    factors = tuple(_switch(each) if each < switches else _knob(each, rng) for each in range(_FACTORS))
    return Device(factors, "maximize", lambda x: curve(x[..., place]), 3 * NOISE, "clean", rng)


@dataclass
class Cliff:
    """One factor gains ten times the noise up to an edge, which moves between set-ups by 1 to 3% of the range.

    Past the edge the response `drops` or the trial `crashes`. With `plateau`, the whole gain begins at the edge.
    A `soft` edge moves nearly twice as far, and now and then much further: it is logistic, and not normal.
    """

    form: str
    rng: np.random.Generator
    goal: Goal = "maximize"
    best_gain: float = 10 * NOISE
    soft: bool = False

    def __post_init__(self) -> None:
        self.factors = (_knob(0, self.rng), _knob(1, self.rng), _switch(2))
        self._edge, self._waver = self.rng.uniform(0.4, 0.8), self.rng.uniform(0.01, 0.03)

    def _place(self, levels: Levels) -> float:
        return _position(self.factors[0], float(levels["knob0"]))

    def fall_chance(self, levels: Levels) -> float:
        place = self._place(levels)
        if self.soft:
            beyond = float(expit((place - self._edge) / self._waver))
        else:
            beyond = NormalDist(self._edge, self._waver).cdf(place)
        return 1 - beyond if self.form == "plateau" else beyond

    def _height(self, levels: Levels) -> float:
        return self.best_gain * (1 if self.form == "plateau" else self._place(levels) / self._edge)

    def gain(self, levels: Levels) -> float:
        return self._height(levels) * (1 - self.fall_chance(levels))

    def measure(self, levels: Levels) -> float | None:
        fell = self.rng.random() < self.fall_chance(levels)
        if fell and self.form == "crashes":
            return None
        return float(BASELINE + (0 if fell else self._height(levels)) + self.rng.normal(0, NOISE))


def _switch(place: int) -> Factor:
    return Factor(f"switch{place}", LETTERS[place], (0, 1))


def _knob(place: int, rng: np.random.Generator) -> Factor:
    low = int(rng.choice([16, 64, 1000, 2048]))
    high, top = low * int(rng.choice([2, 4, 8])), low * int(rng.choice([16, 64, 512, 4096]))
    return Factor(f"knob{place}", LETTERS[place], (low, high), (low, top))


def _position(factor: Factor, level: float) -> float:
    return (
        level
        if factor.span is None
        else float(np.log(level / factor.span[0]) / np.log(factor.span[1] / factor.span[0]))
    )


def _saturating(rng: np.random.Generator) -> Curve:
    knee, form = rng.uniform(0.25, 0.8), rng.integers(3)
    if form == 0:
        return lambda x: np.minimum(x / knee, 1)
    if form == 1:
        return lambda x: 1 - np.exp(-3 * x / knee)
    return lambda x: 1 / (1 + np.exp(-(x - knee + 0.1) / 0.07))


def _peaked(rng: np.random.Generator) -> Curve:
    centre, width = rng.uniform(0.3, 0.8), rng.uniform(0.13, 0.3)
    if rng.random() < 0.5:
        return lambda x: np.exp(-0.5 * ((x - centre) / width) ** 2)
    return lambda x: np.maximum(1 - ((x - centre) / centre) ** 2, -1)


def _shape(kind: str, switches: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    knobs = rng.permutation(np.arange(switches, _FACTORS))
    order = [knobs[0], *rng.permutation([*range(switches), *knobs[1:]])]
    helpful = int(rng.integers(2 if kind == "interacting" else 1, 4))
    weights = rng.uniform(0.4, 1, _FACTORS)
    curves: list[Curve] = []
    for rank, place in enumerate(order):
        peaked = kind == "peaked" or (kind != "saturating" and rng.random() < 0.3)
        curves.append(np.asarray if place < switches or rank >= helpful else (_peaked if peaked else _saturating)(rng))
    weights[helpful:] *= -(np.arange(_FACTORS - helpful) < 2).astype(float) if kind == "harmful" else 0

    def shape(positions: Floats) -> Floats:
        parts = [curve(positions[..., place]) for curve, place in zip(curves, order, strict=True)]
        total = np.asarray(sum(weight * part for weight, part in zip(weights, parts, strict=True)))
        if kind == "interacting":
            total = 0.3 * total + np.maximum(parts[0], 0) * np.maximum(parts[1], 0)
        return np.asarray(total * (kind != "flat"))

    return shape


def _highest(shape: Callable[[Floats], Floats], factors: tuple[Factor, ...]) -> float:
    """The best benefit over the baseline's: a coarse grid, then a fine search along each factor."""
    steps = [np.linspace(0, 1, 2 if factor.span is None else 401) for factor in factors]
    grid = np.array(list(product(*(line[:: 1 if len(line) == 2 else 100] for line in steps))))
    best = grid[shape(grid).argmax()]
    for place in [*range(_FACTORS)] * 2:
        line = np.tile(best, (len(steps[place]), 1))
        line[:, place] = steps[place]
        best = line[shape(line).argmax()]
    return float(shape(best) - shape(np.zeros(_FACTORS)))
