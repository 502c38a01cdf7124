"""Ways to keep the chance of any false finding in a whole table at alpha."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy import special

from factorbench.analysis.effects.least_squares import Model
from factorbench.analysis.effects.observations import Floats

_SHUFFLED_VALUES_AT_ONCE = 1_000_000
_TIE = 1e-9
_MOST_SPARE_DF = 2
FEW_CONTRASTS = 7
"""With fewer, Lenth's method can find almost nothing."""


def holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def sidak(p: Floats) -> Floats:
    return np.asarray(-special.powm1(1 - p, len(p)))


@dataclass(frozen=True)
class Noise:
    variance: float
    df: float


def lenth_noise(contrasts: Floats, error_variance: float, error_df: int) -> Noise | None:
    """The noise as the effects themselves show it. None where the error has the degrees of freedom to tell.

    On one degree of freedom, an F test among ten terms asks for an effect of 127 standard errors.
    """
    if error_df > _MOST_SPARE_DF or len(contrasts) + error_df < (FEW_CONTRASTS if error_df else 1):
        return None
    # An error of exactly zero is more likely a coarse response than a lack of noise.
    spare = [np.sqrt(error_variance)] * error_df if error_variance else []
    return Noise(pseudo_standard_error(np.append(contrasts, spare)) ** 2, (len(contrasts) + len(spare)) / 3)


def pseudo_standard_error(contrasts: Floats) -> float:
    """Lenth (1989): the noise in a set of contrasts, most of which are taken to be noise alone."""
    sizes = np.abs(contrasts)
    small = sizes[sizes < 2.5 * 1.5 * np.median(sizes)]
    return 1.5 * float(np.median(small)) if len(small) else 0.0


def permutation_p(model: Model, response: Floats, alpha: float) -> Floats:
    """Each term's p against the most extreme term of tables made from values shuffled within blocks.

    The first step shuffles the response itself, which is exact when no factor does anything. Terms that pass are
    fitted, and the others are tried again on what is left (Freedman and Lane's scheme, stepped down as Westfall
    and Young's). The shuffles are seeded, so a table always gives the same answer.
    """
    draws = min(99_999, max(999, ceil(20 / alpha)))
    adjusted = np.ones(len(model.terms))
    found = np.zeros(len(model.terms), dtype=bool)
    floor, spread = 0.0, np.ptp(response)
    while not found.all():
        left = model.residuals(response, [term for term, passed in zip(model.terms, found, strict=True) if passed])
        if np.ptp(left) <= _TIE * spread:
            adjusted[~found] = 1
            break
        extremes = np.sort(np.concatenate([_extreme(model, table, ~found) for table in _shuffles(model, left, draws)]))
        observed = _tail(model, model.dfs, _ratios(model, left[:, None])[:, 0])
        p = (1 + np.searchsorted(extremes, observed * (1 + _TIE), side="right")) / (1 + draws)
        adjusted[~found] = np.maximum(p[~found], floor)
        passed = ~found & (adjusted <= alpha)
        if not passed.any():
            break
        floor = adjusted[passed].max()
        found |= passed
    return adjusted


def _shuffles(model: Model, values: Floats, draws: int) -> Iterator[Floats]:
    random = np.random.default_rng(0)
    blocks = np.split(np.argsort(model.blocks, kind="stable"), np.cumsum(model.block_sizes)[:-1])
    at_once = max(1, _SHUFFLED_VALUES_AT_ONCE // len(values))
    for done in range(0, draws, at_once):
        table = np.empty((len(values), min(at_once, draws - done)))
        for rows in blocks:
            table[rows] = random.permuted(np.tile(values[rows], (table.shape[1], 1)), axis=1).T
        yield table


def _ratios(model: Model, centred: Floats) -> Floats:
    """Each term's F for each column. With no replication, the mean square of everything stands in for error."""
    totals = model.totals(centred)
    coefficients = model.covariance @ totals
    total = centred[:, 0] @ centred[:, 0]
    explained = (coefficients * totals).sum(axis=0) if model.error_df else 0
    error = np.maximum(total - explained, _TIE * total) / _denominator_df(model)
    return np.asarray(model.sums_of_squares(coefficients) / model.dfs[:, None] / error)


def _denominator_df(model: Model) -> int:
    return model.error_df or int(model.dfs.sum())


def _tail(model: Model, df: np.ndarray | int, ratios: Floats) -> Floats:
    """Puts terms with different degrees of freedom on one scale."""
    return np.asarray(special.fdtrc(df, _denominator_df(model), ratios))


def _extreme(model: Model, table: Floats, open_terms: np.ndarray) -> Floats:
    ratios = _ratios(model, table)
    tails = [_tail(model, df, ratios[open_terms & (model.dfs == df)].max(axis=0)) for df in set(model.dfs[open_terms])]
    return np.asarray(np.min(tails, axis=0))
