"""How often an analysis calls any term significant on a device where no factor does anything. The target is 5%."""

import sys
from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import linalg, stats

from factorbench.analysis.anova import Observations, analyse
from factorbench.analysis.effects.observations import CENTRE, Floats, Indices

TABLES = 1000
ALPHA = 0.05


def factorial(*shape: int) -> Indices:
    return np.array(list(product(*map(range, shape))))


PLACKETT_BURMAN = np.vstack([linalg.circulant([1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0]), [0] * 11])
DESIGNS = {
    "2^3, 3 blocks": (factorial(2, 2, 2), 3, 0),
    "2^4, 2 blocks, 3 trials lost": (factorial(2, 2, 2, 2), 2, 3),
    "3x2, 4 blocks": (factorial(3, 2), 4, 0),
    "2^4, unreplicated": (factorial(2, 2, 2, 2), 1, 0),
    "2^4, unreplicated, 1 trial lost": (factorial(2, 2, 2, 2), 1, 1),
    "2^4, 4 centre points": (np.vstack([factorial(2, 2, 2, 2), np.full((4, 4), CENTRE)]), 1, 0),
    "Plackett-Burman, 7 factors in 12 runs": (PLACKETT_BURMAN[:, :7], 1, 0),
    "Plackett-Burman, 9 factors in 12 runs": (PLACKETT_BURMAN[:, :9], 1, 0),
    "Plackett-Burman, 10 factors in 12 runs": (PLACKETT_BURMAN[:, :10], 1, 0),
    "2^3, 2 centre points": (np.vstack([factorial(2, 2, 2), np.full((2, 3), CENTRE)]), 1, 0),
    "2^4, 3 centre points": (np.vstack([factorial(2, 2, 2, 2), np.full((3, 4), CENTRE)]), 1, 0),
    "2^4, one run repeated": (np.vstack([factorial(2, 2, 2, 2), [0, 0, 0, 0]]), 1, 0),
}
NOISES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: random.lognormal(size=n),
    "outliers": lambda random, n: random.normal(size=n) + 20 * (random.random(n) < 0.05),
    "drift": lambda random, n: random.normal(size=n) + np.linspace(0, 8, n),
    "rare drops": lambda random, n: random.poisson(0.3, n).astype(float),
}


def false_findings(treatments: Indices, blocks: int, lost: int, noise: str) -> int:
    random = np.random.default_rng(1)
    letters = tuple("ABCDEFGHIJ"[: treatments.shape[1]])
    positions = dict.fromkeys(letters, (-1, 1, 0)) if (treatments == CENTRE).all(axis=1).any() else {}
    count = 0
    for _ in range(TABLES):
        levels = np.vstack([random.permutation(treatments) for _ in range(blocks)])
        kept = np.sort(random.permutation(len(levels))[lost:])
        response = NOISES[noise](random, len(kept))
        observations = Observations(letters, levels[kept], response, kept // len(treatments), {}, positions)
        count += bool(analyse(observations, ALPHA).significant)
    return count


def main() -> int:
    # The most that chance allows in any cell, if the true rate in each is alpha.
    allowed = stats.binom.isf(0.01 / (len(DESIGNS) * len(NOISES)), TABLES, ALPHA)
    print(f"| design | {' | '.join(NOISES)} |\n|{'---|' * (len(NOISES) + 1)}")
    worst = 0
    for name, design in DESIGNS.items():
        counts = [false_findings(*design, noise) for noise in NOISES]
        print(f"| {name} | {' | '.join(f'{count / TABLES:.1%}' for count in counts)} |")
        worst = max(worst, *counts)
    return 0 if worst <= allowed else 1


if __name__ == "__main__":
    sys.exit(main())
