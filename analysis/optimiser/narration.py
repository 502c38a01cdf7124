"""The history of a run in plain words, read from its trials."""

from collections.abc import Sequence
from statistics import fmean

from factorbench.analysis import anova
from factorbench.analysis.design.designs import baseline_of, choices
from factorbench.analysis.design.space import is_numeric
from factorbench.analysis.optimiser.base import OPTIMISERS, hidden_by_screening, optimiser_for
from factorbench.analysis.optimiser.confirmation import Comparison
from factorbench.analysis.optimiser.measurements import first_anova, holds, measurements, succeeded
from factorbench.analysis.optimiser.sight import Sight
from factorbench.analysis.study import Factor, Level, Levels, Phase, Study, Trial, as_text
from factorbench.analysis.verdict import Round, Verdict

_MOST_FINDINGS = 6


def settings(levels: Levels) -> str:
    return ", ".join(f"{name} = {as_text(level)}" for name, level in levels.items())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def history(study: Study, trials: Sequence[Trial], verdict: Verdict, outcome: str) -> tuple[Round, ...]:
    """One condition's rounds. `outcome` explains the confirmation, where there was one."""
    rounds = [[t for t in trials if t.round == number] for number in sorted({trial.round for trial in trials})]
    before_last = rounds[:-1] if outcome else rounds
    searching = [own for own in before_last if own[0].round not in study.earlier_confirmations]
    baseline = verdict.baseline_levels
    opening = [_incumbent(study, verdict.condition, trials, own) for own in searching[1:]]
    incumbents = [{name: levels[name] for name in baseline} for levels in (*opening, verdict.candidate or baseline)]
    entries = []
    for place, own in enumerate(searching):
        before, after = incumbents[place - 1] if place else baseline, incumbents[place]
        sentences = [_moving(study, own, before) if place else screening(study, own), _failures(own)]
        if baseline and any(map(succeeded, own)):
            sentences.append(_change(before, after, baseline))
            if own is searching[-1]:
                sentences.append(_ending(study, trials, verdict))
        entries.append(_entry(study, own, "move" if place else "screen", after, sentences))
    for own in before_last:
        if own[0].round in study.earlier_confirmations:
            levels = ({name: trial.levels[name] for name in baseline} for trial in own)
            rival = next((each for each in levels if each != baseline), baseline)
            told = f"Compared {settings(rival)} with the baseline, for an earlier verdict. Then the run was extended."
            entries.append(_entry(study, own, "confirm", rival, [told, _failures(own)]))
    if outcome:
        entries.append(_entry(study, rounds[-1], "confirm", verdict.best, [outcome, _failures(rounds[-1])]))
    return tuple(sorted(entries, key=lambda entry: entry.number))


def _incumbent(study: Study, condition: Levels, trials: Sequence[Trial], following: Sequence[Trial]) -> Levels:
    """The best settings known before a move round."""
    earlier = [trial for trial in trials if trial.round < following[0].round]
    if not any(map(succeeded, Sight(study, earlier).sighted)):
        return baseline_of(study)
    completing = following[0].round == 2 and hidden_by_screening(study, condition, trials)
    setups = len({trial.setup for trial in following})
    if setups >= OPTIMISERS[study.optimiser].OPENS_WITH_CANDIDATE_FROM and not completing:
        return min(following, key=lambda trial: trial.setup).levels
    search = optimiser_for(study, condition, earlier)
    return search.completed(search.candidate())


def confirmation(study: Study, verdict: Verdict, comparison: Comparison, objections: Sequence[str]) -> str:
    low, high = comparison.interval
    if verdict.gain_confirmed:
        ruling = "The interval lies above zero, so the gain is confirmed."
    elif objections:
        ruling = f"The candidate is not advised: {'; '.join(objections)}. The baseline stands."
    else:
        ruling = "The interval does not lie above zero, so the baseline stands."
    return (
        f"On {comparison.pairs} fresh pairs, {study.response} averaged {comparison.candidate:.4g} with the candidate "
        f"and {comparison.baseline:.4g} with the baseline: a gain of {comparison.gain:.4g} "
        f"({100 * verdict.confidence:.4g}% interval {low:.4g} to {high:.4g}). {ruling}"
    )


def _entry(study: Study, trials: Sequence[Trial], phase: Phase, incumbent: Levels, sentences: Sequence[str]) -> Round:
    levels = {factor.name: _tried(factor, trials) for factor in study.factors}
    return Round(trials[0].round, phase, len(trials), levels, dict(incumbent), " ".join(filter(None, sentences)))


def _tried(factor: Factor, trials: Sequence[Trial]) -> list[Level]:
    tried = {trial.levels[factor.name] for trial in trials}
    return sorted(tried, key=float) if is_numeric(factor) else [level for level in factor.levels if level in tried]


def screening(study: Study, trials: Sequence[Trial]) -> str:
    size = f"{counted(len({trial.code for trial in trials}), 'treatment')} in {counted(len(trials), 'trial')}"
    if not choices(study):
        return f"Measured {size}."
    if not any(map(succeeded, trials)):
        return f"Screened {size}."
    table = first_anova(study, trials)
    findings = [_finding(study, term) for term in table.significant[:_MOST_FINDINGS]]
    if len(table.significant) > _MOST_FINDINGS:
        findings.append(f"and {counted(len(table.significant) - _MOST_FINDINGS, 'smaller effect')}")
    found = f"Clear effects: {'; '.join(findings)}." if findings else "No effect stood out from the noise."
    movable = study.max_rounds != 1 and any(factor.span for factor in choices(study))
    kept = " Factors with a range all stay in: an effect may begin beyond the levels screened." * movable
    return f"Screened {size}. {found}{kept}"


def _finding(study: Study, term: anova.Term) -> str:
    names = [factor.name for factor in study.factors if factor.letter in term.name]
    aliases = [alias for alias in term.aliases if len(alias) <= 2]
    label = f"{' with '.join(names)} ({' or '.join([term.name, *aliases])})"
    if len(names) > 1:
        return f"{label} interact"
    if term.effect is None:
        return f"{label} changes {study.response}"
    return f"{label} {'raises' if term.effect > 0 else 'lowers'} {study.response} by {abs(term.effect):.3g}"


def _moving(study: Study, trials: Sequence[Trial], incumbent: Levels) -> str:
    ranges = []
    for factor in choices(study):
        tried = _tried(factor, trials)
        if len(tried) > 1:
            extent = f"from {tried[0]} to {tried[-1]}" if factor.span else f"at {', '.join(map(as_text, tried))}"
            ranges.append(f"{factor.name} {extent}")
    text = f"Tried {'; '.join(ranges) or 'the best settings so far again'}."
    if again := [each.response for each in measurements(study, trials) if holds(each.levels, incumbent)]:
        text += f" The best settings so far gave {study.response} {fmean(again):.4g} when measured again."
    return text


def _failures(trials: Sequence[Trial]) -> str:
    failed = sum(not succeeded(trial) for trial in trials)
    return f"{counted(failed, 'trial')} failed." if failed else ""


def _change(before: Levels, after: Levels, baseline: Levels) -> str:
    if after == baseline:
        return "Nothing is shown to beat the baseline."
    changes = [
        f"{name} goes back to its baseline"
        if level == baseline[name]
        else f"{name} goes from {as_text(before[name])} to {as_text(level)}"
        for name, level in after.items()
        if level != before[name]
    ]
    return f"On all trials so far, {', '.join(changes) or 'the best settings stay as they were'}."


def _ending(study: Study, trials: Sequence[Trial], verdict: Verdict) -> str:
    at_bound = sum(trial.response == study.bound for trial in Sight(study, trials).sighted if succeeded(trial)) > 1
    text = f"Trials have reached {study.response} {study.bound:g}, which cannot be bettered. " if at_bound else ""
    if verdict.candidate is None:
        return f"{text}There is no candidate to confirm."
    changed = {name: level for name, level in verdict.candidate.items() if level != verdict.baseline_levels[name]}
    return f"{text}The least change expected to be as good as the best is {settings(changed)}."
