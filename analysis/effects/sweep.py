"""A sweep's result: mean, deviation and n for each combination of levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, stdev

import numpy as np
from scipy import special

from factorbench.analysis.effects.observations import Floats
from factorbench.analysis.ranges import possible_mean
from factorbench.analysis.study import Factor, Level, Levels, Study, Trial, as_text
from factorbench.text import aligned

_SMALLEST_GROUP = 2  # One stray value is an outlier, not a population.
_LEAST_DISTANCE = 0.1
_FALSE_FLAGS = 0.01
_NULL_DRAWS = 4000
_LARGEST_NULL = 200  # The critical share falls as n grows, so this one errs on the safe side for larger cells.


@dataclass(frozen=True)
class Cell:
    levels: Levels
    mean: float
    deviation: float | None
    """The sample standard deviation between set-ups. None with only one."""
    n: int
    """Set-ups, not trials."""
    interval: tuple[float, float] | None
    """Student's interval for the mean, at confidence 1 - alpha."""
    two_populations: tuple[float, float] | None
    """The lower and the higher group's mean, where the set-ups fall in two groups."""
    values: tuple[float, ...] = ()
    """One for each set-up, in run order."""


def cells(study: Study, trials: Sequence[Trial], metric: str) -> tuple[Cell, ...]:
    """A cell for each combination with a value of `metric`, in the order of the levels, last factor fastest."""
    measured: dict[tuple[Level, ...], dict[int, list[float]]] = {}
    for trial in trials:
        value = trial.response if metric == study.response else trial.metrics.get(metric)
        if trial.response is not None and value is not None:
            levels = tuple(trial.levels[factor.name] for factor in study.factors)
            measured.setdefault(levels, {}).setdefault(trial.setup, []).append(value)
    names = [factor.name for factor in study.factors]
    return tuple(
        _cell(dict(zip(names, levels, strict=True)), tuple(map(fmean, measured[levels].values())), metric, study.alpha)
        for levels in sorted(measured, key=lambda levels: tuple(map(_place, study.factors, levels)))
    )


def _place(factor: Factor, level: Level) -> tuple[int, Level]:
    """Levels that later rounds added come after the listed ones."""
    return (factor.levels.index(level) if level in factor.levels else len(factor.levels), level)


def _cell(levels: Levels, values: tuple[float, ...], metric: str, alpha: float) -> Cell:
    n, mean = len(values), fmean(values)
    if n < 2:
        return Cell(levels, mean, None, n, None, None, values)
    deviation = stdev(values)
    margin = float(special.stdtrit(n - 1, 1 - alpha / 2)) * deviation / math.sqrt(n)
    interval = possible_mean(metric, (mean - margin, mean + margin), values)
    return Cell(levels, mean, deviation, n, interval, _two_populations(values), values)


def _two_populations(values: Sequence[float]) -> tuple[float, float] | None:
    """Flag a split that explains more of the variance than it would in 99% of samples from one population."""
    ordered = np.sort(np.array(values, dtype=np.float64))
    if len(ordered) < 2 * _SMALLEST_GROUP or ordered[-1] - ordered[0] <= _LEAST_DISTANCE * np.abs(ordered).max():
        return None
    # Rates and times spread in proportion to their size. Logarithms take that skew out.
    shares = _explained_shares((np.log(ordered) if ordered[0] > 0 else ordered)[np.newaxis])[0]
    cut = int(shares.argmax()) + _SMALLEST_GROUP
    low, high = float(ordered[:cut].mean()), float(ordered[cut:].mean())
    neighbouring_counts = bool(np.all(ordered % 1 == 0)) and ordered[cut] - ordered[cut - 1] <= 1
    if neighbouring_counts or high - low <= _LEAST_DISTANCE * max(abs(low), abs(high)):
        return None
    return (low, high) if shares.max() > _critical_share(min(len(ordered), _LARGEST_NULL)) else None


def _explained_shares(samples: Floats) -> Floats:
    """For each sorted row and each cut that leaves two groups, the share of the variance that lies between them."""
    n = samples.shape[1]
    centred = samples - samples.mean(axis=1, keepdims=True)
    sizes = np.arange(_SMALLEST_GROUP, n - _SMALLEST_GROUP + 1)
    between = centred.cumsum(axis=1)[:, sizes - 1] ** 2 * n / (sizes * (n - sizes))
    shares: Floats = between / (centred**2).sum(axis=1, keepdims=True)
    return shares


@cache
def _critical_share(n: int) -> float:
    """The worse of a flat and a skewed population: these are the single ones that split most readily."""
    draw = np.random.default_rng(n)
    nulls = (draw.uniform(size=(_NULL_DRAWS, n)), draw.exponential(size=(_NULL_DRAWS, n)))
    return max(float(np.quantile(_explained_shares(np.sort(null)).max(axis=1), 1 - _FALSE_FLAGS)) for null in nulls)


def table(study: Study, cells: Sequence[Cell]) -> str:
    """`mean ± deviation (n)`, the last factor across and the others down, then a note for each flagged cell."""
    if not cells:
        return "No trial gave a value."
    *down, across = study.factors
    columns = sorted({*across.levels, *(cell.levels[across.name] for cell in cells)}, key=lambda x: _place(across, x))
    entries: dict[tuple[Level, ...], dict[Level, str]] = {}
    for cell in cells:
        row = tuple(cell.levels[factor.name] for factor in down)
        entries.setdefault(row, {})[cell.levels[across.name]] = _entry(cell)
    rows = [[*(factor.name for factor in down), *(f"{across.name}={as_text(level)}" for level in columns)]]
    rows += [[*map(as_text, row), *(texts.get(level, "-") for level in columns)] for row, texts in entries.items()]
    notes = [
        f"* {', '.join(f'{name}={as_text(level)}' for name, level in cell.levels.items())}: two populations, "
        f"around {_figure(groups[0])} and {_figure(groups[1])}. The mean describes neither."
        for cell in cells
        if (groups := cell.two_populations)
    ]
    return "\n".join((aligned(rows, len(down)), "Each cell: mean ± standard deviation (set-ups).", *notes))


def _entry(cell: Cell) -> str:
    spread = "" if cell.deviation is None else f" ± {_figure(cell.deviation)}"
    return f"{'*' if cell.two_populations else ''}{_figure(cell.mean)}{spread} ({cell.n})"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
