"""Systems whose response is known at every point of a grid: measured ones from CSV files, and simulated ones.

The baseline is the median row. A trial gives the table's value times lognormal noise of 4%. A setting that is
not in the table fails its trial, and gains nothing as advice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factorbench.analysis.study import LETTERS, Factor, Goal, Levels

Floats = NDArray[np.float64]
NOISE = 0.04


@dataclass
class Landscape:
    names: list[str]
    rows: Floats
    values: Floats
    goal: Goal
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._levels = [np.unique(column) for column in self.rows.T]
        self._table = dict(zip(map(tuple, self.rows.tolist()), self.values.tolist(), strict=True))
        median = np.argsort(self.values, kind="stable")[len(self.values) // 2]
        self.baseline = float(self.values[median])
        self.best_gain = abs(float(self.values.max() if self.goal == "maximize" else self.values.min()) - self.baseline)
        self.factors = tuple(map(_factor, self.names, LETTERS, self._levels, self.rows[median]))

    @property
    def is_complete(self) -> bool:
        return len(self._table) == prod(map(len, self._levels))

    def value(self, levels: Levels) -> float | None:
        """A level between two rows counts as the nearer by ratio."""
        nearest = (
            known[np.abs(np.log((known + 1e-9) / (float(levels[name]) + 1e-9))).argmin()]
            for name, known in zip(self.names, self._levels, strict=True)
        )
        return self._table.get(tuple(nearest))

    def gain(self, levels: Levels) -> float:
        value = self.value(levels)
        return 0.0 if value is None else (value - self.baseline) * (1 if self.goal == "maximize" else -1)

    def fall_chance(self, levels: Levels) -> float:
        return float(self.value(levels) is None)

    def measure(self, levels: Levels) -> float | None:
        value = self.value(levels)
        return None if value is None else value * float(self.rng.lognormal(0, NOISE))


def _factor(name: str, letter: str, levels: Floats, low: float) -> Factor:
    listed = [int(level) if level.is_integer() else level for level in levels.tolist()]
    place = listed.index(low)
    high = listed[place + 1 if place + 1 < len(listed) else place - 1]
    return Factor(name, letter, (listed[place], high), (listed[0], listed[-1]) if len(listed) > 2 else None)


def measured(path: Path, seed: int) -> Landscape:
    """A column for each factor, then the response: `throughput` is maximised, and any other minimised."""
    table = pd.read_csv(path)
    cells = table.to_numpy(dtype=float)
    goal: Goal = "maximize" if table.columns[-1] == "throughput" else "minimize"
    return Landscape(list(table.columns[:-1]), cells[:, :-1], cells[:, -1], goal, np.random.default_rng(seed))


def _grid(rng: np.random.Generator, factors: int) -> tuple[Floats, Floats]:
    """Rows of levels, and where each lies from 0 to 1."""
    ladders = ([1, 2, 4, 8, 16], [1, 10, 100, 1000, 10000], [1, 2, 3, 4, 6, 8], [64, 256, 1024, 4096])
    rows = np.array(list(product(*(ladders[rng.integers(len(ladders))] for _ in range(factors)))), dtype=float)
    return rows, np.log(rows / rows.min(axis=0)) / np.log(rows.max(axis=0) / rows.min(axis=0))


def _pipeline(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Throughput is that of the slowest stage, and the stages compete for the processors."""
    rows, x = _grid(rng, int(rng.integers(3, 6)))
    stages = np.exp(rng.uniform(-0.5, 0.5, 3) + rng.uniform(1, 2.5, 3) * x[:, :3])
    return rows, 1000 * stages.min(axis=1) / (1 + rng.uniform(0.1, 0.6) * x[:, :3].sum(axis=1) ** 2), "maximize"


def _ridge(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Latency is low only where two factors are in step, and falls slowly along that ridge."""
    rows, x = _grid(rng, int(rng.integers(3, 6)))
    across, along = x[:, 0] - x[:, 1] - rng.uniform(-0.3, 0.3), (x[:, 0] + x[:, 1]) / 2 - rng.uniform(0.2, 1)
    return rows, 10 * np.exp(2.5 * np.abs(across) + along**2 + 0.8 * (x[:, 2] - rng.random()) ** 2), "minimize"


def _options(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Run time under 8 to 12 switches: a few matter much, and some only together."""
    rows = np.array(list(product((0.0, 1.0), repeat=int(rng.integers(8, 13)))))
    count = rows.shape[1]
    logs = rows @ (rng.normal(0, 0.3, count) * 0.6 ** rng.permutation(count))
    for _ in range(4):
        logs += rng.normal(0, 0.2) * rows[:, rng.choice(count, rng.integers(2, 4), replace=False)].prod(axis=1)
    return rows, 100 * np.exp(logs), "minimize"


def _queue(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Latency of workers that take requests in batches: more of either serves more, at a cost in locks or waiting."""
    rows, x = _grid(rng, int(rng.integers(3, 6)))
    workers, batch = 1 + 7 * x[:, 0], 1 + 31 * x[:, 1] ** 2
    service = (1 + rng.uniform(1, 4) / batch) * (1 + rng.uniform(0.01, 0.05) * workers**2) * (1.3 - 0.3 * x[:, 2])
    busy = np.minimum(rng.uniform(0.5, 1.2) * service / workers, 0.95)
    return rows, service / (1 - busy) + rng.uniform(0.05, 0.3) * batch, "minimize"


def _modes(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """The first factor picks one of two modes, and each mode has its own peak, in two factors of its own choice."""
    rows, x = _grid(rng, int(rng.integers(4, 6)))
    peaks = [
        height
        * np.exp(-4 * ((x[:, 1 + rng.choice(x.shape[1] - 1, 2, replace=False)] - rng.random(2)) ** 2).sum(axis=1))
        for height in rng.uniform(0.6, 1.5, 2)
    ]
    return rows, 1000 * (1 + np.where(x[:, 0] < rng.uniform(0.3, 0.7), *peaks)), "maximize"


def _waves(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Several hills: a sum of waves, each across two factors."""
    rows, x = _grid(rng, int(rng.integers(3, 6)))
    waves = [x[:, rng.choice(x.shape[1], 2, replace=False)] @ rng.normal(0, 3, 2) for _ in range(6)]
    return rows, 1000 * np.exp(rng.normal(0, 0.15, 6) @ np.cos(waves + rng.uniform(0, 2 * np.pi, (6, 1)))), "maximize"


def _caches(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Larger batches and tables save work, until their product outgrows first one cache and then another."""
    rows, x = _grid(rng, int(rng.integers(4, 6)))
    work = 1 + (rng.uniform(0.3, 1.5, 3) * np.exp(-3 * x[:, :3])).sum(axis=1)
    spills = (x[:, :2].sum(axis=1)[:, None] > rng.uniform(0.6, 1.8, 2)) @ rng.uniform(0.15, 0.6, 2)
    return rows, 10 * work * (1 + spills * (1.2 - 0.4 * x[:, 3])), "minimize"


def _contention(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Throughput of threads that wait for locks and for each other. Shards ease the one, and batches the other."""
    rows, x = _grid(rng, int(rng.integers(3, 6)))
    threads, waiting = 32 ** x[:, 0], rng.uniform(0.05, 0.4) * 10 ** -x[:, 1]
    talking = rng.uniform(0.002, 0.03) * 8 ** -x[:, 2]
    upkeep = 1 + (rng.uniform(0.2, 1.2, 2) * x[:, 1:3] ** 3).sum(axis=1)
    return rows, 1000 * threads / (1 + (threads - 1) * (waiting + talking * threads)) / upkeep, "maximize"


def _rugged(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Each factor has a slope, and each pair of neighbours in a ring adds a random amount at each pair of levels."""
    rows, x = _grid(rng, int(rng.integers(4, 6)))
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in rows.T])
    bumps = sum(rng.normal(0, 0.06, (6, 6))[ranks[place - 1], ranks[place]] for place in range(len(ranks)))
    return rows, 1000 * np.exp(x @ rng.normal(0, 0.4, len(ranks)) + bumps), "maximize"


def _compression(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Time to ship logs: a higher level and larger blocks shrink what the link carries, and take more of the CPUs."""
    rows, x = _grid(rng, int(rng.integers(4, 6)))
    packing = rng.uniform(0.3, 1) * 12 ** x[:, 0] * (1 + x[:, 1] ** 2) / np.minimum(8 ** x[:, 2], rng.uniform(2, 6))
    sending = rng.uniform(2, 5) / (1 + 2 * x[:, 0] ** 0.5 * (0.4 + x[:, 1])) * (1 + 0.6 * np.exp(-4 * x[:, 3]))
    return rows, np.maximum(packing, sending) + 0.15 * (packing + sending) + 0.3 * x[:, 2] ** 2, "minimize"


def _collector(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Throughput under a garbage collector, with six switches whose worth depends on the heap or on one another."""
    sizes, x = _grid(rng, 2)
    flags = np.array(list(product((0.0, 1.0), repeat=6)))
    rows = np.hstack([sizes.repeat(len(flags), axis=0), np.tile(flags, (len(sizes), 1))])
    (heap, young), on = x.repeat(len(flags), axis=0).T, rows[:, 2:]
    pauses = rng.uniform(0.5, 1.5) * 8**-heap + rng.uniform(0.5, 2) * (young - rng.uniform(0.3, 1) * heap) ** 2
    logs = on[:, :3] @ rng.normal(0, 0.1, 3) + on[:, 3] * rng.normal(0, 0.4) * (heap - 0.5)
    return rows, 1000 * np.exp(logs + rng.normal(0, 0.15) * on[:, 0] * on[:, 4]) / (1 + pauses), "maximize"


def _shares(rng: np.random.Generator) -> tuple[Floats, Floats, Goal]:
    """Work is cut into parts and dealt to threads. The busiest thread sets the time, so uneven deals are slow."""
    rows, x = _grid(rng, int(rng.integers(4, 6)))
    threads, parts = np.rint(1 + 7 * x[:, 0]), np.rint(1 + rng.integers(9, 24) * x[:, 1])
    crowding = np.maximum(threads / rng.integers(3, 7), 1) ** 1.2
    each = 1 / parts + rng.uniform(0.005, 0.03) * (1 + 2 * np.abs(x[:, 2] - rng.random()))
    return rows, 100 * np.ceil(parts / threads) * each * crowding * (1 + rng.uniform(0, 0.2) * x[:, 3]), "minimize"


FAMILIES: dict[str, Callable[[np.random.Generator], tuple[Floats, Floats, Goal]]] = {
    "pipeline": _pipeline,
    "ridge": _ridge,
    "options": _options,
    "queue": _queue,
    "modes": _modes,
    "waves": _waves,
    "caches": _caches,
    "contention": _contention,
    "rugged": _rugged,
    "compression": _compression,
    "collector": _collector,
    "shares": _shares,
}
HELD_OUT = ("compression", "collector", "shares")
"""Never run while the search was being developed. Whoever tunes on them should write others."""


def simulated(family: str, seed: int) -> Landscape:
    """Each point also has a quirk of its own, of about 2%, as real systems do."""
    rng = np.random.default_rng([seed, list(FAMILIES).index(family)])
    rows, values, goal = FAMILIES[family](rng)
    names = [f"setting{place}" for place in range(rows.shape[1])]
    return Landscape(names, rows, values * rng.lognormal(0, 0.02, len(values)), goal, rng)
