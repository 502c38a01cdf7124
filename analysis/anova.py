"""Analysis of variance for a factorial experiment, as a library (`analyse`) and as a script."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from scipy import special

from factorbench.analysis.effects.anova_table import Anova, Method, Source, Term, as_json, as_text, write_csv
from factorbench.analysis.effects.cautions import design_warnings, method_warnings
from factorbench.analysis.effects.checks import check_residuals, lone_extremes
from factorbench.analysis.effects.least_squares import Model, ModelTerm
from factorbench.analysis.effects.observations import CENTRE, Floats, Observations, parse_code
from factorbench.analysis.effects.significance import holm, lenth_noise, permutation_p, sidak
from factorbench.analysis.effects.terms import contrasts
from factorbench.analysis.ranges import possible_change
from factorbench.analysis.study import BASELINE_CODE, MAX_FACTORS, Goal
from factorbench.analysis.tables.script_options import ALPHA, Script, finite, print_json, print_text, table_options
from factorbench.analysis.tables.table_reader import DecimalMark
from factorbench.analysis.tables.trial_table import Request, TrialTable, read_trials
from factorbench.errors import FactorbenchError
from factorbench.text import some

__all__ = ["Anova", "Observations", "Term", "analyse", "surviving_codes", "write_csv"]

_ROUNDING = 1e-11
"""Differences under this share of the response are floating-point error."""


def analyse(observations: Observations, alpha: float = 0.05, metric: str = "") -> Anova:
    """Estimate every effect that the observations can tell apart, and say which are more than noise.

    Where no factor does anything, the chance that any term is called significant is at most `alpha`. `metric` names
    the response, which may limit its intervals.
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
    checks, extremes = check_residuals(model, response, residuals), lone_extremes(model, response)

    method: Method = "f"
    variance, df = error.ms or 0.0, float(error.df)
    lenth = lenth_noise(_cleaned(model.independent_contrasts(response), grain), error.ms or 0.0, error.df)
    if lenth and not variance and (lenth.variance or not model.error_df):
        method, variance, df = "lenth", lenth.variance, lenth.df
    # A few centre points agree exactly all too easily, as when none of them drops a packet.
    no_noise_estimate = not variance and (lenth is not None or not model.replicated)
    if not model.terms or not response.any():
        method = "none"
    elif extremes or not all(check.passed for check in checks) or no_noise_estimate:
        method = "permutation"

    ss = model.sums_of_squares(coefficients[:, None])[:, 0]
    f = ss / model.dfs / variance if variance else np.where(ss > 0, np.inf, 0.0)
    p = special.fdtrc(model.dfs, df, f)
    thresholds = special.fdtri(model.dfs, df, 1 - alpha)
    adjusted = p_holm = holm(p)
    if method == "lenth":
        adjusted = sidak(p)
    elif method == "f" and lenth and lenth.variance:
        # Lenth's method finds a few effects among many, and F finds many large ones. Each gets half of alpha.
        by_lenth = sidak(special.fdtrc(model.dfs, lenth.df, ss / model.dfs / lenth.variance))
        adjusted = np.minimum(1, 2 * np.minimum(p_holm, by_lenth))
    elif method == "permutation":
        adjusted = permutation_p(model, response, alpha)
    half_widths = 2 * special.stdtrit(df, 1 - alpha / 2) * np.sqrt(variance * np.diag(model.covariance))
    levels = {x: len(set(column)) for x, column in zip(observations.letters, observations.levels.T, strict=True)}
    levels |= dict.fromkeys(observations.positions, 2)

    terms, extent = [], (observations.response.min(), observations.response.max())
    for row, term in enumerate(model.terms):
        effect, half_width = 2 * float(coefficients[term.columns.start]), float(half_widths[term.columns.start])
        two_level = all(levels[letter] == 2 for letter in term.name)
        interval = possible_change(metric, (effect - half_width, effect + half_width), extent)
        terms.append(
            Term(
                name=term.name,
                effect=effect if two_level else None,
                interval=interval if two_level else None,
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
    anova = replace(anova, curvature=_curvature(model, coefficients, variance, df))
    if method in ("f", "lenth") and lenth and lenth.variance:
        pse = 2 * float(np.sqrt(lenth.variance / model.cell_sizes[~model.centres].sum()))
        risk = alpha if method == "lenth" else alpha / 2
        margin = pse * float(special.stdtrit(lenth.df, (1 + (1 - risk) ** (1 / len(p))) / 2))
        anova = replace(anova, pse=pse, margin=margin)
    return replace(anova, warnings=(*method_warnings(anova, model, extremes), *design_warnings(anova, model)))


def surviving_codes(anova: Anova, goal: Goal) -> list[str]:
    """The treatments worth another round, best first: their term is significant, and they beat the baseline.

    A main effect must point the right way. An interaction's sign does not say whether its treatment is any good,
    so it cannot survive where a fraction lacks that treatment or the baseline.
    """
    sign = 1 if goal == "maximize" else -1
    means = {code: float(values.mean()) for code, values in anova.observations.by_treatment().items()}
    by_term: dict[str, list[str]] = {}
    for code in means:
        if not any(index >= CENTRE and letter in anova.observations.positions for letter, index in parse_code(code)):
            by_term.setdefault("".join(letter for letter, _ in parse_code(code)), []).append(code)
    gains: dict[str, float] = {}
    for term in anova.significant:
        helps = max(sign * effect for effect in term.level_effects or (term.effect or 0,))
        if len(term.name) == 1 and helps <= 0:
            continue
        if BASELINE_CODE in means and term.name in by_term:
            gains |= {code: sign * (means[code] - means[BASELINE_CODE]) for code in by_term[term.name]}
        elif len(term.name) == 1:
            gains[term.name] = helps
    return sorted((code for code in gains if gains[code] > 0), key=lambda code: -gains[code])


def _cleaned(values: Floats, grain: float) -> Floats:
    return np.where(np.abs(values) <= grain, 0.0, values)


def _source(ss: float, df: int) -> Source:
    return Source(ss, df, ss / df if df else None)


def _blocks(model: Model, response: Floats, error: Source) -> Source | None:
    df = len(model.block_sizes) - 1
    if not df:
        return None
    return _tested(max(0.0, model.error_without_blocks(response) - error.ss), df, error.ms, error.df)


def _curvature(model: Model, coefficients: Floats, variance: float, error_df: float) -> Source | None:
    if not model.curvature.df:
        return None
    columns = model.curvature.columns
    ss = coefficients[columns] @ np.linalg.solve(model.covariance[columns, columns], coefficients[columns])
    return _tested(float(ss), model.curvature.df, variance, error_df)


def _tested(ss: float, df: int, variance: float | None, error_df: float) -> Source:
    if not variance:
        return _source(ss, df)
    f = ss / df / variance
    return Source(ss, df, ss / df, f, float(special.fdtrc(df, error_df, f)))


def _level_effects(term: ModelTerm, levels: int, coefficients: Floats) -> tuple[float, ...]:
    if levels < 3 or term.df < levels - 1:
        return ()
    means = contrasts(levels) @ coefficients[term.columns]
    return tuple((means[1:] - means[0]).tolist())


def _count_warnings(observations: Observations, factors: int | None, repeats: int | None) -> list[str]:
    """EdgeBench needed these counts. Here they are read from the table, and only compared."""
    warnings = []
    if factors is not None and factors != len(observations.letters):
        warnings.append(f"The call says {factors} factors, and the table has {len(observations.letters)}.")
    counts = sorted({len(values) for values in observations.by_treatment().values()})
    if repeats is not None and counts != [repeats]:
        warnings.append(f"The call says {repeats} rows per treatment, and the table has {some(counts)}.")
    return warnings


def _heading(anova: Anova, table: TrialTable, label: str | None) -> str:
    observations = anova.observations
    of_round = "round 1, " if table.setups[0].round else ""
    lines = [
        f"ANOVA of {table.response}{f' on {label}' if label else ''} ({of_round}observations: "
        f"{len(observations.response):,}, treatments: {len(observations.by_treatment()):,})"
    ]
    for letter, name in table.factor_names.items():
        labels = [level for _, level in sorted(observations.level_labels.get(letter, {}).items())]
        if letter in observations.positions:
            labels[CENTRE] = f"centre {labels[CENTRE]}"
        lines.append(f"  {letter} is {name}: {some(labels)}")
    return "\n".join(lines)


def _write_files(anova: Anova, table: TrialTable, plots: Path | None, csv_path: Path | None) -> None:
    if csv_path and csv_path.exists():
        raise FactorbenchError(f"{csv_path}: the file exists, and is not overwritten. Give --csv a new name.")
    try:
        if plots:
            # matplotlib takes longer to import than most analyses take to run.
            from factorbench.analysis.effects.effect_plots import write_plots

            write_plots(anova, plots, table.response, table.factor_names, formats=("svg", "png"))
        if csv_path:
            write_csv(anova, csv_path)
    except OSError as error:
        raise FactorbenchError(f"{error.filename}: {error.strerror}. Choose a place that can be written.") from error


@click.command(cls=Script, context_settings={"help_option_names": ["-h", "--help"]})
@table_options
@click.argument("factor_count", metavar="[FACTORS]", type=click.IntRange(1, MAX_FACTORS), required=False)
@click.argument("repeats", metavar="[REPEATS]", type=click.IntRange(1), required=False)
@click.argument("positional_alpha", metavar="[ALPHA]", type=ALPHA, callback=finite, required=False)
@click.argument("label", metavar="[LABEL]", required=False)
@click.option("--block", metavar="COLUMN", help="The column of blocks, if its name is not Block or Blocks.")
@click.option("--plots", type=click.Path(path_type=Path), metavar="DIR", help="Write figures here, as SVG and PNG.")
@click.option("--csv", "csv_path", type=click.Path(path_type=Path), metavar="FILE", help="Write the table here too.")
def main(
    path: Path,
    response: str,
    factor_count: int | None,
    repeats: int | None,
    positional_alpha: float | None,
    label: str | None,
    factors: tuple[str, ...],
    repeats_share_setup: bool,
    goal: Goal,
    maximize: bool,
    alpha: float,
    decimal: DecimalMark | None,
    json_wanted: bool,
    block: str | None,
    plots: Path | None,
    csv_path: Path | None,
) -> None:
    """Find which factors in CSV change RESPONSE: a column's name, or two header rows' as in kerndrop,sum.

    CSV is a run's trials.csv, a plain table or EdgeBench's results. The four optional arguments are EdgeBench's.
    The last line lists the significant treatments that beat the baseline, or is NONE.
    """
    goal = "maximize" if maximize else goal
    table = read_trials(Request(path, response, factors, block, decimal, repeats_share_setup))
    anova = analyse(table.observations(), positional_alpha or alpha, table.response)
    counts = _count_warnings(anova.observations, factor_count, None if repeats_share_setup else repeats)
    warnings, survivors = [*anova.warnings, *counts], surviving_codes(anova, goal)
    _write_files(anova, table, plots, csv_path)
    if json_wanted:
        print_json(table, as_json(anova) | {"factors": table.factor_names}, warnings, survivors)
    else:
        rule = f"significant, and {'above' if goal == 'maximize' else 'below'} the baseline"
        print_text(table, f"{_heading(anova, table, label)}\n\n{as_text(anova)}", warnings, rule, survivors)


if __name__ == "__main__":
    main()
