"""Decides what to measure next, as a pure function of the study and the trials so far.

A round's plan depends only on the rounds before it, so a run that is killed anywhere resumes as it would have gone on.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import ceil

import numpy as np
from threadpoolctl import ThreadpoolController

from factorbench.analysis.allowance import charged
from factorbench.analysis.design.budget import MOST_PAIRS, Budget, allocate
from factorbench.analysis.design.designs import baseline_of, choices, code_of, is_forbidden
from factorbench.analysis.optimiser import safety
from factorbench.analysis.optimiser.base import OPTIMISERS, Optimiser, Proposal, hidden_by_screening, optimiser_for
from factorbench.analysis.optimiser.conclusion import conclude, confirmations, worth_more_pairs
from factorbench.analysis.optimiser.confirmation import looks, pairs_needed
from factorbench.analysis.optimiser.measurements import by_condition, holds, succeeded, treatment_of
from factorbench.analysis.optimiser.narration import counted
from factorbench.analysis.optimiser.sight import Sight
from factorbench.analysis.study import Batch, Extension, Levels, Phase, Setup, Study, Trial
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError

# Other treatments can stand in for one that fails in a move round, so it gets fewer retries.
_RETRIES: dict[Phase, int] = {"screen": 2, "move": 1, "confirm": 2}
_RETRIED_BEFORE_ANY_RESULT = 6
_HOPELESS_AFTER = 48


@dataclass(frozen=True)
class Plan:
    """A whole round. A confirmation lists all the pairs that it may take."""

    phase: Phase
    setups: tuple[Setup, ...]
    purpose: str
    trials_after: int = 0
    """What the later rounds are expected to take."""
    reserved: int = 0
    """The trials that this round must leave for the confirmation."""


def check(study: Study) -> None:
    """Raises FactorbenchError, starting with the key to mend, for a study that cannot be run."""
    allocate(study)
    if study.optimiser not in OPTIMISERS:
        raise FactorbenchError(f"optimiser: none is named {study.optimiser!r}. Use one of {', '.join(OPTIMISERS)}.")


def next_step(study: Study, trials: Sequence[Trial]) -> Batch | Verdict:
    """`trials` are all so far, failed ones included, in the order they were made."""
    budget, made = allocate(study), charged(trials)
    if choices(study) and (extension := _just_extended(study, made)):
        confirmed, plan = extension.confirmed, plan_round(study, budget, made)
    else:
        plan = _current_plan(study, budget, made)
        if plan and (batch := still_open(study, budget, plan, made)):
            return batch
        confirmed = plan is not None and plan.phase == "confirm"
        plan = None if confirmed else plan_round(study, budget, made)
    return (plan and still_open(study, budget, plan, made)) or conclude(study, budget, trials, confirmed=confirmed)


def plan_round(study: Study, budget: Budget, earlier: Sequence[Trial]) -> Plan | None:
    """The round that follows these finished ones, which end in no confirmation unless it was extended, or None."""
    if not earlier:
        return _screening(study, budget)
    if not choices(study):
        return None
    extension = _just_extended(study, earlier)
    if extension and extension.confirmed and (promising := worth_more_pairs(study, budget, earlier)):
        return _confirming(study, budget, earlier, promising)
    # The matrices are small: more threads only fight over them, and would make sums depend on the machine.
    with _threads().limit(limits=1, user_api="blas"):
        conditions = budget.design.conditions()
        searches = [
            optimiser_for(study, condition, trials)
            for condition, trials in zip(conditions, by_condition(conditions, earlier), strict=True)
            if any(map(succeeded, Sight(study, trials).sighted))
        ]
        if plan := _moving(study, budget, earlier, searches):
            return plan
        candidates = [each for search in searches for each in _permitted(search, [Proposal(search.candidate())])]
        return _confirming(study, budget, earlier, [candidate.levels for candidate in candidates])


def still_open(study: Study, budget: Budget, plan: Plan, trials: Sequence[Trial]) -> Batch | None:
    """The round's missing trials, then its retries, as far as the budget has room."""
    if is_hopeless(trials):
        return None
    made = Counter(trial.setup for trial in trials)
    good = Counter(trial.setup for trial in trials if succeeded(trial))
    retries = [
        replace(setup, trials=1)
        for setup in (plan.setups if good else plan.setups[:_RETRIED_BEFORE_ANY_RESULT])
        if good[setup.number] < study.repeats <= made[setup.number] < study.repeats + _RETRIES[plan.phase]
    ]
    if retries and plan.phase != "confirm":
        retries = _worth_retrying(study, budget, retries, trials)
    retries.sort(key=lambda setup: made[setup.number])
    due = _due_pairs(study, budget, plan, trials, bool(retries)) if plan.phase == "confirm" else plan.setups
    missing = [replace(s, trials=study.repeats - made[s.number]) for s in due if made[s.number] < study.repeats]
    left = np.inf if study.most_trials is None else study.most_trials - len(trials)
    wanted = [*missing, *retries]
    totals = np.cumsum([setup.trials for setup in wanted])
    setups = tuple(wanted[: int((totals <= left - plan.reserved).sum())])
    if not setups:
        return None
    purpose = plan.purpose if missing else f"Retrying {counted(len(setups), 'failed trial')}."
    return Batch(setups, purpose, int(min(totals[len(setups) - 1] + plan.trials_after, left)))


def _worth_retrying(study: Study, budget: Budget, failed: Sequence[Setup], trials: Sequence[Trial]) -> list[Setup]:
    """A failure that the levels may have caused is evidence, and seldom needs to be seen again."""
    first = safety.first_tries(study, trials)
    # In a pool the fault may be one board's, which only a retry on another shows.
    learning = budget.move_rounds and study.boards == 1 and OPTIMISERS[study.optimiser].REPEATS_FAILURES_ITSELF
    if learning and any(map(succeeded, first)):
        working = [trial.levels for trial in first if succeeded(trial)]
        blamed = {trial.setup for trial in trials if not (succeeded(trial) or trial.blameless)}
        return [
            setup
            for setup in failed
            if setup.number not in blamed or setup.levels in working or holds(setup.levels, baseline_of(study))
        ]
    made = Counter(trial.setup for trial in trials)
    retried = {setup.number for setup in failed if made[setup.number] > study.repeats}
    unsafe = safety.unsafe_levels(study.factors, first) if retried else ()
    return [s for s in failed if s.number not in retried or not any(safety.covers(each, s.levels) for each in unsafe)]


def is_hopeless(trials: Sequence[Trial]) -> bool:
    return len(trials) >= _HOPELESS_AFTER and not any(map(succeeded, trials))


def _just_extended(study: Study, trials: Sequence[Trial]) -> Extension | None:
    return next((extension for extension in study.extensions[-1:] if extension.after >= len(trials)), None)


def _due_pairs(study: Study, budget: Budget, plan: Plan, trials: Sequence[Trial], retrying: bool) -> list[Setup]:
    """The set-ups up to each condition's next look. A look waits for every trial before it, retries included."""
    made = Counter(trial.setup for trial in trials)
    current, following = [], []
    candidates = [setup.levels for setup in plan.setups]
    for each in filter(None, confirmations(study, budget, trials, plan.setups[0].round, candidates)):
        own = [s for s in plan.setups if holds(s.levels, each.baseline) or holds(s.levels, each.candidate)]
        begun = ceil(sum(setup.number in made for setup in own) / 2)
        current += own[: 2 * min((look for look in looks(study.boards) if look >= begun), default=len(own))]
        wanted = each.pairs_wanted()
        following += own if wanted is None else own[: 2 * wanted]
    unfinished = retrying or any(made[setup.number] < study.repeats for setup in current)
    return sorted(current if unfinished else following, key=lambda setup: setup.number)


def _current_plan(study: Study, budget: Budget, trials: Sequence[Trial]) -> Plan | None:
    """The plan of the last trial's round, fitted round what was measured in it if another version planned that."""
    number = max((trial.round for trial in trials), default=1)
    earlier = [trial for trial in trials if trial.round < number]
    made = {trial.setup: trial for trial in trials if trial.round == number}
    plan = plan_round(study, budget, earlier)
    planned = {setup.number: setup.levels for setup in plan.setups} if plan else {}
    if all(planned.get(setup) == trial.levels for setup, trial in made.items()):
        return plan
    moving = plan is not None and plan.phase == "move"
    candidates = _paired(study, budget, list(made.values())) if earlier and len(made) > 3 * moving else []
    if candidates:
        others = [] if moving else [levels for levels in planned.values() if not holds(levels, baseline_of(study))]
        plan = _confirming(study, budget, earlier, [*candidates, *others])
    if plan is None or (plan.phase == "confirm" and not candidates):
        return None
    rest = list(plan.setups)
    for trial in made.values():
        if same := next((setup for setup in rest if setup.levels == trial.levels), None):
            rest.remove(same)
    kept = [Setup(t.setup, number, plan.phase, t.block, t.code, t.levels, study.repeats) for t in made.values()]
    added = (replace(setup, number=place) for place, setup in enumerate(rest, max(made) + 1))
    return replace(plan, setups=(*kept, *added))


def _paired(study: Study, budget: Budget, made: Sequence[Trial]) -> list[Levels]:
    """The candidates, if these set-ups are a confirmation's: one treatment for each condition, as often as baseline."""
    candidates = []
    for own in by_condition(budget.design.conditions(), made):
        others = [trial.levels for trial in own if not holds(trial.levels, baseline_of(study))]
        if abs(2 * len(others) - len(own)) > 1 or any(levels != others[0] for levels in others):
            return []
        candidates += others[:1]
    return candidates


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


def _random(study: Study, earlier: Sequence[Trial]) -> np.random.Generator:
    return np.random.default_rng([study.seed % 2**64, max((trial.round for trial in earlier), default=0)])


def _numbered(
    study: Study, earlier: Sequence[Trial], phase: Phase, blocks: Sequence[Sequence[Proposal]]
) -> tuple[Setup, ...]:
    number = max((trial.round for trial in earlier), default=0) + 1
    first = max((trial.setup for trial in earlier), default=0) + 1
    placed = [(block, *proposal) for block, proposals in enumerate(blocks, 1) for proposal in proposals]
    return tuple(
        Setup(
            setup,
            number,
            phase,
            block,
            code_of(study.factors, levels),
            {factor.name: levels[factor.name] for factor in study.factors},
            study.repeats,
            why,
        )
        for setup, (block, levels, why) in enumerate(placed, first)
    )


def _screening(study: Study, budget: Budget) -> Plan:
    rng, treatments = _random(study, ()), list(map(Proposal, budget.design.treatments()))
    blocks = [[treatments[row] for row in rng.permutation(len(treatments))] for _ in range(budget.replicates)]
    purpose = (
        f"{'Screening' if choices(study) else 'Sweeping'} {len(treatments)} treatments ({budget.design.name}) "
        f"in {counted(budget.replicates, 'block')}."
    )
    if not study.factors:
        purpose = f"Measuring the device as it is, in {counted(budget.replicates, 'set-up')}."
    later = budget.move_trials + budget.confirm_trials
    return Plan("screen", _numbered(study, (), "screen", blocks), purpose, later, budget.confirm_trials)


def _failure_rate(trials: Sequence[Trial]) -> float:
    """Of treatments that can work, less the trial that showed it: such failures will strike the confirmation too."""
    working = {treatment_of(trial) for trial in trials if succeeded(trial)}
    mendable = [succeeded(trial) for trial in trials if treatment_of(trial) in working or trial.blameless]
    return mendable.count(False) / max(len(mendable) - len(working), 1)


def _permitted(search: Optimiser, proposals: Sequence[Proposal]) -> list[Proposal]:
    """With every factor's level, and without those that are excluded or known to be blind."""
    sight = Sight(search.study, search.trials)
    whole = (Proposal(search.completed(levels), why) for levels, why in proposals)
    return [each for each in whole if sight.allows(each.levels) and not is_forbidden(search.study, each.levels)]


def _moving(study: Study, budget: Budget, earlier: Sequence[Trial], searches: Sequence[Optimiser]) -> Plan | None:
    start = study.extensions[-1].round if study.extensions else 1
    rounds_left = budget.move_rounds + start - max(trial.round for trial in earlier)
    if rounds_left < 1 or not searches:
        return None
    left = budget.move_trials - study.repeats * len({trial.setup for trial in earlier if trial.round > start})
    share, reserved = ceil(left / rounds_left), budget.confirm_trials
    if study.most_trials is not None:
        # The fainter the gain, the more trials are kept back to confirm it.
        pairs = max(pairs_needed(search.clarity()) for search in searches)
        # Twice the failures that are expected, since a few pairs can ill afford bad luck.
        failing = max(_failure_rate(earlier), *(search.mishaps() for search in searches))
        pairs = min(round(max(pairs, budget.pairs) * (1 + 2 * failing)), budget.most_pairs)
        reserved = 2 * pairs * budget.conditions * study.repeats if earlier[-1].round > 1 else reserved
        left = min(left, study.most_trials - len(earlier) - reserved)
    most = min(left // (study.repeats * len(searches)), budget.moves)
    count = max(share // (study.repeats * len(searches)), 3)
    if most < 2:
        return None
    # A pool's boards measure side by side, so a round takes as long with some of them idle.
    count = max(round(count / study.boards), 1) * study.boards
    most = most - most % study.boards or most
    proposed = []
    for search in searches:
        if earlier[-1].round == 1 and (hidden := hidden_by_screening(study, search.condition, search.trials)):
            proposed.append([Proposal(levels, "so far only beside levels that see less") for levels in hidden[:most]])
        else:
            # The last round takes what would be too little for another.
            proposed.append(_permitted(search, search.propose(count if most > count + 1 else most, most))[:most])
    others = [each for own in proposed for each in own[1:]]
    block = [own[0] for own in proposed if own]
    block += [others[row] for row in _random(study, earlier).permutation(len(others))]
    if not block:
        return None
    purpose = f"Searching for better settings with {counted(len(block), 'set-up')}."
    later = left - len(block) * study.repeats + reserved
    return Plan("move", _numbered(study, earlier, "move", [block]), purpose, later, reserved)


def _confirming(study: Study, budget: Budget, earlier: Sequence[Trial], candidates: Sequence[Levels]) -> Plan | None:
    number = max(trial.round for trial in earlier) + 1
    rivals = [
        (Proposal(each.baseline, "the baseline"), Proposal(each.candidate, "the candidate"))
        for each in filter(None, confirmations(study, budget, earlier, number, candidates))
    ]
    if not rivals:
        return None
    pairs = budget.pairs
    if study.most_trials is not None:
        pairs = min((study.most_trials - len(earlier)) // (2 * study.repeats * len(rivals)), MOST_PAIRS)
    if pairs < 1:
        return None
    rng = _random(study, earlier)
    # Each side goes first once in every two pairs, so that drift and the order within a pair favour neither.
    swaps = (rng.integers(2, size=(len(rivals), pairs)).repeat(2, axis=1) + np.arange(2 * pairs)) % 2
    blocks = [
        [rivals[rival][side ^ swaps[rival][pair]] for rival in rng.permutation(len(rivals)) for side in (0, 1)]
        for pair in range(pairs)
    ]
    purpose = f"Confirming the candidate against the baseline on fresh pairs, until it is clear: {pairs} at most."
    return Plan("confirm", _numbered(study, earlier, "confirm", blocks), purpose)
