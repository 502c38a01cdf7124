"""Analysis of variance for a factorial experiment, as a library (`analyse`) and as a script."""

from dataclasses import replace

import numpy as np
from scipy import special

from factorbench.analysis.anova_table import Anova, Method, Source, Term, probability, some, write_csv
from factorbench.analysis.checks import check_residuals
from factorbench.analysis.least_squares import Model, ModelTerm, contrasts
from factorbench.analysis.observations import Floats, Observations
from factorbench.analysis.significance import holm, permutation_p, pseudo_standard_error
from factorbench.errors import FactorbenchError

__all__ = ["Anova", "Observations", "Term", "analyse", "write_csv"]

_ROUNDING = 1e-11
"""Differences under this share of the response are floating-point error."""
_FEW_CONTRASTS = 7
_FOLLOWS_RUN_ORDER = 0.8


def analyse(observations: Observations, alpha: float = 0.05) -> Anova:
    """Estimate every effect that the observations can tell apart, and say which are more than noise.

    Where no factor does anything, the chance that any term is called significant is at most `alpha`.
    """
    if not 0 < alpha < 1:
        raise FactorbenchError(f"alpha is {alpha}. It must lie between 0 and 1, such as 0.05.")
    if not len(observations.response):
        nothing = Source(0.0, 0)
        warning = "No trial has a response, so there is nothing to analyse."
        return Anova(observations, alpha, "none", (), None, nothing, nothing, np.empty(0), warnings=(warning,))

    model = Model(observations)
    grain = _ROUNDING * float(np.abs(observations.response).max())
    response = _cleaned(observations.response - observations.response.mean(), grain)
    residuals = _cleaned(model.residuals(response), grain) if model.error_df else np.zeros(len(response))
    coefficients = _cleaned(model.covariance @ model.totals(model.centre(response)), grain)
    error = _source(float(residuals @ residuals), model.error_df)
    checks = check_residuals(model, response, residuals)

    method: Method = "f"
    variance, df = error.ms or 0.0, float(error.df)
    if not model.error_df and model.terms:
        method = "lenth"
        variance = pseudo_standard_error(_cleaned(model.independent_contrasts(response), grain)) ** 2
        df = len(coefficients) / 3
    if not model.terms or not response.any():
        method = "none"
    elif not all(check.passed for check in checks) or (method == "lenth" and not variance):
        method = "permutation"

    ss = model.sums_of_squares(coefficients[:, None])[:, 0]
    f = ss / model.dfs / variance if variance else np.where(ss > 0, np.inf, 0.0)
    p = special.fdtrc(model.dfs, df, f)
    thresholds = special.fdtri(model.dfs, df, 1 - alpha)
    adjusted = p_holm = holm(p)
    if method == "lenth":
        adjusted = -special.powm1(1 - p, len(p))
    elif method == "permutation":
        adjusted = permutation_p(model, response, alpha)
    half_widths = 2 * special.stdtrit(df, 1 - alpha / 2) * np.sqrt(variance * np.diag(model.covariance))
    levels = {
        x: len(set(column)) for x, column in zip(observations.letters, observations.levels.T.tolist(), strict=True)
    }

    terms = []
    for row, term in enumerate(model.terms):
        effect, half_width = 2 * float(coefficients[term.columns.start]), float(half_widths[term.columns.start])
        two_level = all(levels[letter] == 2 for letter in term.name)
        terms.append(
            Term(
                name=term.name,
                effect=effect if two_level else None,
                interval=(effect - half_width, effect + half_width) if two_level else None,
                ss=float(ss[row]),
                df=term.df,
                ms=float(ss[row]) / term.df,
                f=float(f[row]),
                threshold=float(thresholds[row]),
                p=float(p[row]),
                p_holm=float(p_holm[row]),
                p_adjusted=float(adjusted[row]) + 0,
                significant=bool(adjusted[row] <= alpha),
                aliases=term.aliases,
                level_effects=_level_effects(term, levels.get(term.name, 0), coefficients),
            )
        )
    total = _source(float(response @ response), len(response) - 1)
    anova = Anova(
        observations, alpha, method, tuple(terms), _blocks(model, response, error), error, total, residuals, checks
    )
    if method == "lenth":
        pse = 2 * float(np.sqrt(variance / len(response)))
        anova = replace(anova, pse=pse, margin=pse * float(special.stdtrit(df, (1 + (1 - alpha) ** (1 / len(p))) / 2)))
    return replace(anova, warnings=(*_method_warnings(anova, model), *_design_warnings(anova, model)))


def _cleaned(values: Floats, grain: float) -> Floats:
    return np.where(np.abs(values) <= grain, 0.0, values)


def _source(ss: float, df: int) -> Source:
    return Source(ss, df, ss / df if df else None)


def _blocks(model: Model, response: Floats, error: Source) -> Source | None:
    df = len(model.block_sizes) - 1
    if not df:
        return None
    blocks = _source(max(0.0, model.error_without_blocks(response) - error.ss), df)
    if not error.ms:
        return blocks
    f = blocks.ss / df / error.ms
    return replace(blocks, f=f, p=float(special.fdtrc(df, error.df, f)))


def _level_effects(term: ModelTerm, levels: int, coefficients: Floats) -> tuple[float, ...]:
    if levels < 3 or term.df < levels - 1:
        return ()
    means = contrasts(levels) @ coefficients[term.columns]
    return tuple((means[1:] - means[0]).tolist())


def _method_warnings(anova: Anova, model: Model) -> list[str]:
    warnings = []
    if len(model.cell_sizes) == 1:
        warnings.append("There is only one treatment, so no effect can be estimated.")
    if not anova.total.ss:
        warnings.append(f"The response is constant, always {anova.observations.response[0]:g}: no factor changed it.")
    elif anova.method == "f" and not anova.error.ss:
        warnings.append(
            "Replicates agree exactly, so every difference counts as significant. Check that they are separate "
            "measurements, and that the response is not too coarsely rounded."
        )
    elif anova.method == "lenth":
        few = " With so few effects it can find almost nothing." if model.dfs.sum() < _FEW_CONTRASTS else ""
        warnings.append(f"There is no replication, so Lenth's method decides. It takes most effects to be noise.{few}")
    elif anova.method == "permutation" and not anova.error.df:
        warnings.append(
            "There is no replication, and most effects are exactly zero, which leaves Lenth's method with no "
            "estimate of noise. A permutation test decides; F, p and the intervals mean nothing here."
        )
    if failed := [f"{check.name} (p {probability(check.p)})" for check in anova.checks if not check.passed]:
        decision = ", so a permutation test decides. F, p and the intervals are approximate" if anova.terms else ""
        warnings.append(f"The residuals fail the check of {' and of '.join(failed)}{decision}.")
    return warnings


def _design_warnings(anova: Anova, model: Model) -> list[str]:
    warnings = []
    if model.inseparable:
        others = "other terms or from blocks" if anova.blocks else "other terms"
        warnings.append(
            f"The treatments that were measured cannot tell {some(model.inseparable)} from {others}. "
            "Each is taken to be zero; if it is not, it is mixed into the effects shown."
        )
    if model.pooled_df > 0:
        warnings.append(f"Interactions of more than {model.highest_order} factors are counted as error.")
    if model.terms and np.ptp(model.cell_sizes):
        warnings.append(
            f"The design is unbalanced, with {model.cell_sizes.min()} to {model.cell_sizes.max()} observations of a "
            "treatment. Effects are least-squares estimates, and sums of squares (type III) need not add up."
        )
    order = model.centre(np.arange(len(model.cells), dtype=np.float64))
    for term in model.terms:
        if len(term.name) == 1 and len(order) >= 8:
            totals = model.matrix[model.cells, term.columns].T @ order
            explained = totals @ np.linalg.solve(model.gram[term.columns, term.columns], totals)
            if explained > _FOLLOWS_RUN_ORDER**2 * (order @ order):
                warnings.append(
                    f"{term.name} follows the run order, so drift or heat would look like an effect of {term.name}. "
                    "Measure again in random order."
                )
    return warnings
