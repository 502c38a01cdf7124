"""The text of `factorbench plan`: what a study will run, for how long, and what it can detect."""

from collections.abc import Iterator
from math import sqrt
from textwrap import fill

from scipy.optimize import brentq
from scipy.stats import nct, t

from factorbench.analysis.design import duration
from factorbench.analysis.design.budget import Budget, allocate
from factorbench.analysis.design.designs import Design, code_of
from factorbench.analysis.optimiser.confirmation import LOOKS, last_share
from factorbench.analysis.optimiser.narration import counted, settings
from factorbench.analysis.study import Study, as_text

_POWER = 0.8
_MOST_LISTED = 32
_WIDTH = 100


def describe(
    study: Study, seconds_per_trial: float, seconds_per_setup: float, noise: float | None, closing_s: float = 0
) -> str:
    """`noise` is the standard deviation per set-up, in response units."""
    budget = allocate(study)
    sections = (
        _design(study, budget.design),
        _aliases(budget.design),
        _treatments(budget.design),
        _trials(study, budget, seconds_per_trial, seconds_per_setup, closing_s),
        () if noise is None else _detectable(study, budget, noise),
    )
    return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections)))


def detectable(standard_error: float, df: float, alpha: float) -> float:
    """The smallest effect that a two-sided t test finds with 80% power."""
    critical = t.isf(alpha / 2, df)
    return standard_error * float(brentq(lambda shift: nct.sf(critical, df, shift) - _POWER, 0, 2 * critical + 2))


def _design(study: Study, design: Design) -> Iterator[str]:
    yield f"Design: {design.name}, {counted(len(design), 'treatment')}, to {study.goal} {study.response}"
    width = max((len(factor.name) for factor in study.factors), default=0)
    for factor in study.factors:
        note = "  (a condition)" if factor.condition else ""
        if factor.span and not factor.condition and study.max_rounds != 1:
            where = f"any multiple of {factor.step:.10g}" if factor.step else "anywhere"
            note = f"  (then {where} from {factor.span[0]:.10g} to {factor.span[1]:.10g})"
        yield f"  {factor.letter}  {factor.name:<{width}}  {', '.join(map(as_text, factor.levels))}{note}"
    if design.excluded:
        yield f"design.exclude takes out {counted(design.excluded, 'treatment')}, so the design is not balanced."
    if design.name == "main-effects plan":
        yield "No factorial fits max_trials. Screening cannot tell interactions from main effects."


def _aliases(design: Design) -> Iterator[str]:
    if design.aliases:
        yield "Aliases: screening tries only some combinations, so it cannot tell apart the effects on one line."
        yield "AB is what A and B do together beyond their own effects. Those of over three factors are not listed."
        for chain in design.aliases:
            yield fill(" = ".join(chain), _WIDTH, initial_indent="  ", subsequent_indent="      ")
    elif design.resolution:
        yield "Aliases: no main effect or two-factor interaction is aliased with an effect of under four factors."


def _treatments(design: Design) -> Iterator[str]:
    yield "Treatments:"
    coded = ((code_of(design.factors, levels), levels) for levels in design.treatments())
    listed = sorted(coded, key=lambda entry: (entry[0] != "N", len(entry[0]), entry[0]))[:_MOST_LISTED]
    width = max(len(code) for code, _ in listed)
    for code, levels in listed:
        changed = {f.name: levels[f.name] for f in design.factors if levels[f.name] != f.levels[0]}
        yield f"  {code:<{width}}  {settings(changed) or 'the baseline'}"
    if len(design) > len(listed):
        yield f"  and {len(design) - len(listed):,} more"


def _trials(
    study: Study, budget: Budget, seconds_per_trial: float, seconds_per_setup: float, closing_s: float
) -> Iterator[str]:
    repeats = f" x {study.repeats} repeats" if study.repeats > 1 else ""
    conditions = f" x {budget.conditions} conditions" if budget.conditions > 1 else ""
    blocks = f"{counted(len(budget.design), 'treatment')} x {counted(budget.replicates, 'block')}{repeats}"
    yield "Trials:"
    yield f"  {'screening' if budget.pairs else 'sweep':<14}{budget.screen_trials:>7,}  {blocks}"
    if budget.move_rounds:
        yield f"  {'moving levels':<14}{budget.move_trials:>7,}  at most, in {counted(budget.move_rounds, 'round')}"
    if budget.pairs:
        pairs = f"{budget.pairs} pairs of the baseline and the best"
        yield f"  {'confirmation':<14}{budget.confirm_trials:>7,}  {pairs}{conditions}{repeats}"
        if budget.pairs > min(LOOKS):
            yield f"{'':<25}a clear gain stops after {min(LOOKS)} pairs"
        if budget.most_pairs > budget.pairs:
            yield f"{'':<25}a faint gain gets {budget.most_pairs} pairs, out of the trials for moving levels"
    cap = "and any retries" if study.max_trials is None else f"of max_trials {study.max_trials:,}, which counts retries"
    yield f"  {'in all':<14}{budget.trials:>7,}  {cap}"
    seconds = duration.seconds(budget, seconds_per_trial, seconds_per_setup, closing_s)
    closing = ", to the end of the run" if closing_s else ""
    yield f"Estimated time: {duration.in_words(seconds)}{closing}"


def _detectable(study: Study, budget: Budget, noise: float) -> Iterator[str]:
    yield f"Smallest change in {study.response} found with {_POWER:.0%} power, at a noise of {noise:g} per set-up:"
    terms = len(budget.design) - 1
    # With no replicates there is no error term, and Lenth's method has a third of the effects as its df.
    df = terms * (budget.replicates - 1) or terms / 3
    if df >= 1:
        most_levels = max((len(factor.levels) for factor in study.factors), default=1)
        error = noise * sqrt(2 * most_levels / (len(budget.design) * budget.replicates))
        effect = detectable(error, df, study.alpha / terms)
        yield f"  {'screening':<14}{effect:.3g}  as a main effect, allowing for {counted(terms, 'test')}"
    else:
        yield f"  {'screening':<14}none: so few set-ups cannot show the noise. Raise replicates."
    if pairs := budget.most_pairs:
        gain = detectable(noise * sqrt(2 / pairs), pairs - 1, last_share(pairs) * study.alpha / budget.conditions)
        yield f"  {'confirmation':<14}{gain:.3g}  as a gain over the baseline"
