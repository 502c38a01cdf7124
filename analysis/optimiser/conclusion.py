"""Turns a finished run's trials into its verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, median

from scipy.special import stdtrit

from factorbench.analysis.design.budget import MOST_PAIRS, Budget
from factorbench.analysis.design.designs import baseline_of, choices
from factorbench.analysis.optimiser import narration, safety
from factorbench.analysis.optimiser.confirmation import Confirmation, extended_share
from factorbench.analysis.optimiser.measurements import (
    Treatment,
    breaches,
    by_condition,
    holds,
    measurements,
    readings,
    succeeded,
    treatment_of,
)
from factorbench.analysis.optimiser.sight import Sight
from factorbench.analysis.study import SEEN_METRIC, Levels, Study, Trial
from factorbench.analysis.verdict import FAIR_SEARCH, Outcome, SeesLess, Verdict

_WORTHWHILE = 0.02
"""Of the baseline: the least gain worth having, where the study sets no `min_gain`."""
_FAIR_SEARCH_PER_FACTOR = 4
_CLEARLY = 4
"""In standard errors. It is large because the best of many treatments is partly luck."""
_NARROWER = 1.6
"""How many of its present margins a gain should measure, to be confirmed reliably at an extension's alpha."""


def confirmations(
    study: Study, budget: Budget, trials: Sequence[Trial], number: int, candidates: Sequence[Levels]
) -> list[Confirmation | None]:
    """For each condition, that of its first candidate that is not the baseline, in round `number`."""
    conditions, baseline = budget.design.conditions(), baseline_of(study)
    share = extended_share(sum(extension.round < number for extension in study.extensions))
    shared, found = _sharing_alpha(replace(study, alpha=share * study.alpha), budget), []
    for condition, own in zip(conditions, by_condition(conditions, trials), strict=True):
        rival = next((each for each in candidates if holds(each, condition) and not holds(each, baseline)), None)
        found.append(Confirmation(shared, condition | baseline, rival, own, number) if rival else None)
    return found


def worth_more_pairs(study: Study, budget: Budget, trials: Sequence[Trial]) -> list[Levels]:
    """The candidates of the confirmation that ends these trials, unless the extension had better search on.

    A search throws their pairs away. With a promising candidate, it is worth that only if enough fresh ones fit in too.
    """
    last = trials[-1].round
    rivals = [trial.levels for trial in trials if trial.round == last]
    earlier = list(filter(None, confirmations(study, budget, trials, last, rivals)))
    for each in earlier:
        if (seen := each.result()) and not any(each.objections()):
            margin = seen.gain - seen.interval[0]
            if seen.gain > max(margin / 2, study.min_gain):
                needed = min(seen.pairs * (_NARROWER * margin / seen.gain) ** 2, MOST_PAIRS)
                if needed > budget.most_pairs or not budget.move_rounds:
                    return [each.candidate for each in earlier]
    return []


def _sharing_alpha(study: Study, budget: Budget) -> Study:
    """Bonferroni: the chance of a false gain under any of the conditions stays that of a single verdict."""
    return replace(study, alpha=study.alpha / budget.conditions)


def conclude(study: Study, budget: Budget, trials: Sequence[Trial], *, confirmed: bool) -> Verdict:
    """`confirmed` says whether the last round was a confirmation."""
    conditions, last = budget.design.conditions(), max(trial.round for trial in trials)
    fresh = [trial.levels for trial in trials if confirmed and trial.round == last]
    verdicts = [
        _verdict(_sharing_alpha(study, budget), *each)
        for each in zip(
            conditions, by_condition(conditions, trials), confirmations(study, budget, trials, last, fresh), strict=True
        )
    ]
    if not conditions[0]:
        return verdicts[0]
    return replace(
        verdicts[0],
        trials=len(trials),
        unsafe=safety.unsafe_levels(study.factors, trials),
        sees_less=_under_any_condition(verdicts),
        warnings=tuple(
            f"With {narration.settings(verdict.condition)}: {warning}"
            for verdict in verdicts
            for warning in verdict.warnings
        ),
        conditions=tuple(verdicts),
    )


def _under_any_condition(verdicts: Sequence[Verdict]) -> tuple[SeesLess, ...]:
    worst_last = sorted((each for verdict in verdicts for each in verdict.sees_less), key=lambda each: -each.seen_pct)
    return tuple({tuple(each.levels.items()): each for each in worst_last}.values())


def _verdict(study: Study, condition: Levels, trials: Sequence[Trial], confirmation: Confirmation | None) -> Verdict:
    baseline = baseline_of(study)
    at_baseline = [trial for trial in trials if holds(trial.levels, baseline)]
    mean = fmean(m.response for m in measurements(study, at_baseline)) if any(map(succeeded, at_baseline)) else None
    broken = breaches(study, at_baseline)
    unsafe, sight = safety.unsafe_levels(choices(study), trials), Sight(study, trials)
    verdict = Verdict(
        best=dict(baseline),
        candidate=None,
        gain_confirmed=False,
        gain=0.0,
        gain_interval=(0.0, 0.0),
        baseline=mean,
        score=mean,
        trials=len(trials),
        baseline_levels=baseline,
        unsafe=unsafe,
        warnings=(
            *_failure_warnings(trials, baseline),
            *map(str, unsafe),
            *(f"The baseline is outside a limit: {breach}." for breach in broken),
        ),
        sweep=not baseline,
        confidence=1 - study.alpha,
        condition=dict(condition),
        sees_less=sight.passed_over(),
    )
    explanation = ""
    if confirmation:
        verdict, explanation = _judged(study, verdict, confirmation)
        broken += breaches(study, [trial for trial in sight.sighted if holds(trial.levels, confirmation.candidate)])
    elif baseline and mean is not None and not broken:
        sign = 1 if study.goal == "maximize" else -1
        better = [t for t in sight.sighted if t.response is not None and sign * (t.response - mean) > 0]
        broken = breaches(study, better)
        warnings = (f"Settings that did better broke a limit: {breach}." for breach in broken)
        verdict = replace(verdict, warnings=(*verdict.warnings, *warnings))
    rounds = narration.history(study, trials, verdict, explanation)
    seen = readings(study, SEEN_METRIC, [trial for trial in trials if holds(trial.levels, verdict.best)])
    outcome = _outcome(study, verdict, trials, breached=bool(broken))
    return replace(verdict, rounds=rounds, outcome=outcome, seen_pct=min(seen, default=None))


def _judged(study: Study, verdict: Verdict, confirmation: Confirmation) -> tuple[Verdict, str]:
    """The verdict with its confirmation, and that round's explanation."""
    candidate = {name: confirmation.candidate[name] for name in verdict.baseline_levels}
    comparison, verdict = confirmation.result(), replace(verdict, confidence=1 - confirmation.study.alpha)
    if comparison is None:
        text = "Too few trials of the confirmation gave a result to estimate the gain, so the baseline stands."
        warnings = (*verdict.warnings, text)
        return replace(verdict, candidate=candidate, gain=None, gain_interval=None, warnings=warnings), text
    objections = list(confirmation.objections())
    if comparison.interval[0] > 0 and comparison.gain < study.min_gain:
        objections.append(f"its gain is real, but less than min_gain ({study.min_gain:g})")
    accepted = comparison.interval[0] > 0 and not objections
    verdict = replace(
        verdict,
        best=dict(candidate) if accepted else verdict.best,
        candidate=candidate,
        gain_confirmed=accepted,
        gain=comparison.gain,
        gain_interval=comparison.interval,
        baseline=comparison.baseline,
        score=comparison.candidate if accepted else comparison.baseline,
        warnings=(
            *verdict.warnings,
            *(
                f"Set-up {each.setup} of the {'candidate' if holds(each.levels, candidate) else 'baseline'} gave "
                f"{each.response:.4g}, far from its others. The gain counts it."
                for each in comparison.wild
            ),
            *(f"The candidate is not advised: {objection}." for objection in objections),
        ),
    )
    return verdict, narration.confirmation(study, verdict, comparison, objections)


def _outcome(study: Study, verdict: Verdict, trials: Sequence[Trial], *, breached: bool) -> Outcome:
    good = [trial for trial in trials if succeeded(trial)]
    if verdict.gain_confirmed:
        return "gain"
    if good and all(t.metrics.get("processed") == 0 or t.metrics.get("loss_pct") == 100 for t in good):
        return "nothing_processed"
    if verdict.baseline is None:
        return "inconclusive"
    if verdict.sweep:
        return "measured"
    if breached:
        return "limits_unmet"
    if all(trial.response == study.bound for trial in good if holds(trial.levels, verdict.baseline_levels)):
        return "load_too_light"
    worthwhile = study.min_gain or _WORTHWHILE * abs(verdict.baseline)
    if _some_did_better(study, Sight(study, trials).sighted, verdict, worthwhile):
        return "inconclusive"
    if verdict.candidate is None:
        return "no_gain" if _searched_fairly(study, trials, worthwhile) else "inconclusive"
    return "no_gain" if verdict.gain_interval and verdict.gain_interval[1] <= worthwhile else "inconclusive"


def _some_did_better(study: Study, trials: Sequence[Trial], verdict: Verdict, worthwhile: float) -> bool:
    """Whether a treatment that never failed or broke a limit beat the baseline by a worthwhile gain, every time."""
    groups: dict[Treatment, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(treatment_of(trial), []).append(trial)
    sign = 1 if study.goal == "maximize" else -1
    values = {key: [sign * each.response for each in measurements(study, own)] for key, own in groups.items()}
    differences = [abs(one - other) for own in values.values() for one, other in pairwise(own)]
    noise = median(differences) if differences else 0
    baseline = median(next(own for key, own in values.items() if holds(dict(key), verdict.baseline_levels)))
    return any(
        min(values[key]) - baseline > worthwhile + _CLEARLY * noise / len(values[key]) ** 0.5
        for key, own in groups.items()
        if values[key] and all(succeeded(trial) or trial.blameless for trial in own) and not breaches(study, own)
    )


def _searched_fairly(study: Study, trials: Sequence[Trial], worthwhile: float) -> bool:
    """Whether finding no candidate means something: after many set-ups, or few that agree well enough."""
    measured, sign = measurements(study, Sight(study, trials).sighted), 1 if study.goal == "maximize" else -1
    setups = len(measurements(study, trials))
    groups: dict[tuple[object, ...], list[float]] = {}
    for each in measured:
        groups.setdefault(tuple(each.levels[name] for name in baseline_of(study)), []).append(sign * each.response)
    baseline = groups.pop(tuple(baseline_of(study).values()))
    if not groups:
        return setups > len(measured) and not Sight(study, trials).hidden({**trials[0].levels, **baseline_of(study)})
    if setups >= max(FAIR_SEARCH, _FAIR_SEARCH_PER_FACTOR * len(choices(study))):
        return True
    df = len(measured) - len(groups) - 1
    # With no replicates, all the differences between treatments stand in for the noise.
    scatter = [baseline, *groups.values()] if df else [[sign * each.response for each in measured]]
    df = df or len(measured) - 1
    variance = sum((value - fmean(values)) ** 2 for values in scatter for value in values) / df
    t = stdtrit(df, 1 - study.alpha)
    return all(
        fmean(values) - fmean(baseline) + t * (variance / len(values) + variance / len(baseline)) ** 0.5 <= worthwhile
        for values in groups.values()
    )


def _failure_warnings(trials: Sequence[Trial], baseline: Levels) -> Iterator[str]:
    reasons = Counter(trial.reason for trial in trials if not succeeded(trial))
    if not reasons:
        return
    reason = reasons.most_common(1)[0][0]
    because = f" The commonest reason: {reason.rstrip('.')}." if reason else ""
    if reasons.total() == len(trials):
        yield f"All {len(trials)} trials failed, so nothing was measured.{because}"
        return
    yield f"{reasons.total()} of {len(trials)} trials failed and were left out.{because}"
    own = [succeeded(trial) for trial in trials if holds(trial.levels, baseline)]
    if own and not any(own):
        yield "Every trial of the baseline failed, so no gain can be measured against it. Choose low levels that work."
