"""What the reader of an analysis of variance must know about its method and its design."""

import numpy as np

from factorbench.analysis.effects.anova_table import Anova, probability
from factorbench.analysis.effects.least_squares import Model
from factorbench.analysis.effects.significance import FEW_CONTRASTS
from factorbench.text import some

_FEW_ERROR_DF = 3
_FOLLOWS_RUN_ORDER = 0.8


def method_warnings(anova: Anova, model: Model, extremes: int) -> list[str]:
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
        few = " With so few effects it can find almost nothing." if model.dfs.sum() < FEW_CONTRASTS else ""
        cause = "The error is exactly zero, from too few runs" if anova.error.df else "There is no replication"
        warnings.append(f"{cause}, so Lenth's method decides. It takes most effects to be noise.{few}")
    elif anova.method == "permutation" and extremes:
        warnings.append(
            f"Values far from all the rest come from treatments that were measured only once ({extremes}). They may "
            "be outliers, so a permutation test decides. Measure them again; F, p and the intervals may mislead."
        )
    elif anova.method == "permutation" and not anova.error.df:
        warnings.append(
            "There is no replication, and most effects are exactly zero, which leaves Lenth's method with no "
            "estimate of noise. A permutation test decides; F, p and the intervals mean nothing here."
        )
    elif anova.method == "permutation" and not anova.error.ss:
        warnings.append(
            "The error is exactly zero, from too few runs to show that there is no noise. A permutation test "
            "decides; F, p and the intervals mean nothing here."
        )
    if failed := [f"{check.name} (p {probability(check.p)})" for check in anova.checks if not check.passed]:
        decision = ", so a permutation test decides. F, p and the intervals are approximate" if anova.terms else ""
        warnings.append(f"The residuals fail the check of {' and of '.join(failed)}{decision}.")
    return warnings


def design_warnings(anova: Anova, model: Model) -> list[str]:
    warnings = _curvature_warnings(anova)
    if model.inseparable:
        others = "other terms or from blocks" if anova.blocks else "other terms"
        warnings.append(
            f"The treatments that were measured cannot tell {some(model.inseparable)} from {others}. "
            "Each is taken to be zero; if it is not, it is mixed into the effects shown."
        )
    if model.nonregular and model.highest_order == 1:
        warnings.append(
            "This is a screening design with partly aliased interactions, so only main effects are fitted. A real "
            "interaction adds to the error, and may be mixed into the effects. To look for one, name only the three "
            "strongest factors in --factors."
        )
    elif model.pooled_df > 0 and model.highest_order < len(anova.observations.letters):
        warnings.append(f"Interactions of more than {model.highest_order} factors are counted as error.")
    if anova.method == "f" and anova.pse:
        warnings.append(
            f"The error has only {model.error_df} df, so F, p and the intervals show only a very large effect. "
            "An effect that stands out from the others is found by Lenth's method too."
        )
    elif anova.method != "lenth" and (model.nonregular or model.curvature.df) and 0 < model.error_df < _FEW_ERROR_DF:
        warnings.append(f"The error has only {model.error_df} df, so only a very large effect can be found.")
    sizes = model.cell_sizes[~model.centres]
    if model.terms and np.ptp(sizes) and not model.nonregular:
        warnings.append(
            f"The design is unbalanced, with {sizes.min()} to {sizes.max()} observations of a "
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


def _curvature_warnings(anova: Anova) -> list[str]:
    if not anova.observations.positions:
        return []
    if not (curvature := anova.curvature):
        return ["The centre points are in blocks of their own, so curvature cannot be told from the blocks."]
    if curvature.p is None or curvature.p > anova.alpha:
        return []
    return [
        f"There is curvature (p {probability(curvature.p)}): the response is no straight line from low to high, "
        "and the best level may lie between them. The effects still compare high with low."
    ]
