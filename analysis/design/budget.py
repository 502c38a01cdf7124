"""Divides a study's trials between screening, moving levels and confirming, and refuses what cannot be run."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from factorbench.analysis.design import designs
from factorbench.analysis.design.aberration import minimum_aberration, of_resolution
from factorbench.analysis.design.designs import Design
from factorbench.analysis.study import MAX_FACTORS, MAX_PLANNED_TRIALS, Study
from factorbench.errors import FactorbenchError

FEWEST_PAIRS = 3
_CLEAR_PAIRS = 4
_EXTENDED_PAIRS = 6
"""An extension has less of alpha, so even a clear gain needs more pairs."""
_USUAL_PAIRS = 12
MOST_PAIRS = 50
_USUAL_REPLICATES = 3
_ANOVA_DECIDES = "best_mean"
"""The optimiser that needs a strong screening, and replicates its three later rounds as often."""
_LARGEST_PLAN = 300
_SMALLEST_ROUND = 3
_MOST_ROUNDS = 12
_MOST_MOVES_PER_FACTOR = 100


@dataclass(frozen=True)
class Budget:
    design: Design
    replicates: int
    conditions: int
    """How many verdicts there will be."""
    moves: int
    """Set-ups per condition, over all the rounds between screening and confirmation."""
    move_rounds: int
    pairs: int
    """Per condition, that are kept for the confirmation whatever the moves find."""
    repeats: int
    most_pairs: int = 0
    """How many may be kept, at the cost of moves, when the gain is faint."""

    @property
    def screen_trials(self) -> int:
        return len(self.design) * self.replicates * self.repeats

    @property
    def move_trials(self) -> int:
        return self.moves * self.conditions * self.repeats

    @property
    def confirm_trials(self) -> int:
        return 2 * self.pairs * self.conditions * self.repeats

    @property
    def trials(self) -> int:
        return self.screen_trials + self.move_trials + self.confirm_trials


def allocate(study: Study) -> Budget:
    _check_factors(study)
    design = _design(study)
    _check_baselines(study, design)
    budget = _unbounded(study, design) if study.max_trials is None else _bounded(study, design, study.max_trials)
    _check_size(study, budget.trials)
    return _extended(study, budget) if study.extensions else budget


def _spans(study: Study) -> int:
    return 0 if study.max_rounds == 1 else sum(factor.span is not None for factor in designs.choices(study))


def _design(study: Study) -> Design:
    if study.treatments:
        return designs.chosen(study)
    halved = len(designs.two_level(study))
    if study.resolution is not None:
        fraction = of_resolution(halved, study.resolution)
    elif study.max_trials is not None and designs.choices(study):
        return _fitting(study, study.max_trials)
    elif study.replicates is None and halved > 5:
        fraction = of_resolution(halved, 5)
    else:
        fraction = minimum_aberration(halved, halved)
    _check_size(study, designs.crossed_size(study, fraction.basic) * (study.replicates or 1) * study.repeats)
    return designs.factorial(study, fraction)


def _fitting(study: Study, max_trials: int) -> Design:
    """The largest factorial within screening's share, else the smallest if it leaves room, else a main-effects plan."""
    conditions = prod(len(factor.levels) for factor in study.factors if factor.condition)
    _check_size(study, conditions * (study.replicates or 1) * study.repeats)
    setups = min(max_trials, MAX_PLANNED_TRIALS) // study.repeats
    room = setups - 2 * conditions * _pairs(setups // conditions)
    if _spans(study):
        # Two levels say little about a range, so most trials are kept for the rounds that explore it.
        share, most = setups // 2 if study.replicates else _screening_share(study, setups), room * 2 // 3
    elif study.replicates or study.max_rounds == 1:
        share = most = setups - 2 * conditions * FEWEST_PAIRS
    else:
        share, most = setups // 3, room
    blocks, halved = study.replicates or 1, len(designs.two_level(study))
    fewest = halved.bit_length()
    for basic in range(halved, fewest - 1, -1):
        if designs.crossed_size(study, basic) * blocks <= (most if basic == fewest else share):
            return designs.factorial(study, minimum_aberration(halved, basic))
    share = min(share, setups - 2 * conditions * FEWEST_PAIRS)
    plan = designs.main_effects(study, min(share // (blocks * conditions), _LARGEST_PLAN))
    if designs.crossed_size(study, fewest) <= len(plan):
        return designs.factorial(study, minimum_aberration(halved, fewest))
    return plan


def _screening_share(study: Study, setups: int) -> int:
    """In a study with ranges. Screening says all there is to say of listed levels, so they earn it more set-ups."""
    if 2 * _spans(study) < len(designs.choices(study)) or study.optimiser == _ANOVA_DECIDES:
        return setups // 3
    return max(setups // 7, min(setups // 3, 8))


def _pairs(setups: int) -> int:
    """A fifth of the set-ups, and more of a small budget, since few pairs make a wide interval."""
    return min(max(setups // 10, min(setups // 6, 6), FEWEST_PAIRS), MOST_PAIRS)


def _unbounded(study: Study, design: Design) -> Budget:
    conditions = len(design.conditions())
    if not designs.choices(study):
        return Budget(design, study.replicates or _USUAL_REPLICATES, conditions, 0, 0, 0, study.repeats)
    size = len(design) // conditions
    replicates = study.replicates or (_USUAL_REPLICATES if size <= 16 else 2 if size <= 64 else 1)
    moves = 16 * (_spans(study) + 1) if _spans(study) or design.resolution else 0
    if study.optimiser == _ANOVA_DECIDES:
        moves = max(moves, 3 * size * replicates)
    rounds = _move_rounds(study, moves)
    return Budget(
        design, replicates, conditions, moves if rounds else 0, rounds, _USUAL_PAIRS, study.repeats, _USUAL_PAIRS
    )


def _bounded(study: Study, design: Design, max_trials: int) -> Budget:
    conditions, choices = len(design.conditions()), len(designs.choices(study))
    setups = max_trials // study.repeats
    needed = len(design) * (study.replicates or 1) + (2 * FEWEST_PAIRS * conditions if choices else 0)
    _check_size(study, needed * study.repeats)
    if setups < needed:
        raise FactorbenchError(_too_small(study, design, needed * study.repeats))
    if not choices:
        replicates = study.replicates or min(setups // len(design), _USUAL_REPLICATES)
        return Budget(design, replicates, conditions, 0, 0, 0, study.repeats)
    pairs = _pairs(setups // conditions)
    if study.max_rounds == 1:
        replicates = min((setups - 2 * pairs * conditions) // len(design), 10)
    else:
        share = _screening_share(study, setups) if _spans(study) else setups // 3
        replicates = min(share // len(design), _USUAL_REPLICATES)
    replicates = study.replicates or max(replicates, 1)
    left = (setups - len(design) * replicates) // conditions
    most_pairs = min(max(pairs, setups // conditions // 5), left // 2, MOST_PAIRS)
    pairs = min(pairs, left // 2, max(_CLEAR_PAIRS, setups // conditions // 24))
    moves = min(left - 2 * pairs, _MOST_MOVES_PER_FACTOR * choices)
    if not _spans(study):
        moves = min(moves, 4 * prod(len(factor.levels) for factor in designs.choices(study)))
    rounds = _move_rounds(study, moves)
    if not rounds:
        moves = 0
    return Budget(design, replicates, conditions, moves, rounds, pairs, study.repeats, most_pairs)


def _extended(study: Study, budget: Budget) -> Budget:
    """The moves and pairs of the last extension. With nothing to choose, every extension adds whole blocks."""
    trials, choosing = study.extensions[-1].trials, bool(designs.choices(study))
    fewest = study.repeats * (2 * FEWEST_PAIRS * budget.conditions if choosing else len(budget.design))
    if not fewest <= trials <= MAX_PLANNED_TRIALS:
        least = f"a confirmation of {FEWEST_PAIRS} pairs" if choosing else "one more block"
        raise FactorbenchError(
            f"--extend: it adds from {fewest} trials, which {least} takes, to {MAX_PLANNED_TRIALS:,}, not {trials:,}."
        )
    if not choosing:
        return replace(budget, replicates=budget.replicates + sum(e.trials // fewest for e in study.extensions))
    setups = trials // (study.repeats * budget.conditions)
    pairs = min(_EXTENDED_PAIRS, setups // 2)
    moves = min(setups - 2 * pairs, _MOST_MOVES_PER_FACTOR * len(designs.choices(study)))
    # With `max_rounds: 1` no level moves, but the listed ones may be measured further.
    rounds = 0 if study.optimiser == _ANOVA_DECIDES else _move_rounds(replace(study, max_rounds=None), moves)
    most_pairs = min(max(pairs, setups // 4), MOST_PAIRS)
    return replace(budget, moves=moves if rounds else 0, move_rounds=rounds, pairs=pairs, most_pairs=most_pairs)


def _move_rounds(study: Study, moves: int) -> int:
    if moves < 3:
        return 0
    most = _MOST_ROUNDS if study.max_rounds is None else study.max_rounds - 1
    return min(most, max(moves // _SMALLEST_ROUND, 1))


def _too_small(study: Study, design: Design, needed: int) -> str:
    parts = [f"{len(design)} treatments ({design.name})"]
    mends = []
    for key, count in (("replicates", study.replicates or 1), ("repeats", study.repeats)):
        if count > 1:
            parts.append(f"{count} {key}")
            mends.append(f"lower {key}")
    if study.resolution is not None and study.resolution > 3:
        mends.append("lower design.resolution")
    mends.append("list fewer treatments" if study.treatments else "drop a factor or a level")
    confirming = f" and a confirmation of {FEWEST_PAIRS} pairs" if designs.choices(study) else ""
    return (
        f"max_trials: {study.max_trials} is too small for {' x '.join(parts)}{confirming}; "
        f"raise it to {needed} or {', or '.join(mends)}."
    )


def _check_size(study: Study, trials: int) -> None:
    if trials > MAX_PLANNED_TRIALS:
        key = "replicates" if (study.replicates or 1) > 1 else "repeats" if study.repeats > 1 else "factors"
        raise FactorbenchError(
            f"{key}: the plan needs at least {trials:,} trials, and the limit is {MAX_PLANNED_TRIALS:,}. Lower "
            "replicates or repeats, drop factors or levels, or ask for a fraction with design.resolution or max_trials."
        )


def _check_factors(study: Study) -> None:
    if len(study.factors) > MAX_FACTORS:
        raise FactorbenchError(
            f"factors: there are {len(study.factors)}, and a study takes at most {MAX_FACTORS}. "
            "Hold the least promising ones fixed as controls, or split the experiment."
        )
    for factor in study.factors:
        if len(set(factor.levels)) < max(len(factor.levels), 2):
            raise FactorbenchError(f"factors: {factor.name} needs two or more levels, all different.")
    if study.resolution is not None and study.resolution < 3:
        raise FactorbenchError(
            f"design.resolution: {study.resolution} would confound main effects with each other. Use 3 or more."
        )
    if study.resolution is not None and study.treatments:
        raise FactorbenchError("design.resolution: design.treatments already fixes the design. Keep one of the two.")
    names = [factor.name for factor in study.factors]
    for exclusion in study.exclude:
        if unknown := [name for name in exclusion if name not in names]:
            raise FactorbenchError(f"design.exclude: no factor is named {unknown[0]!r}. Use {', '.join(names)}.")
    if not designs.permitted(study, study.factors, np.zeros((1, len(names)), dtype=np.int64))[0]:
        raise FactorbenchError(
            "design.exclude: it forbids the baseline, which every gain is measured against. "
            "Narrow the exclusion, or choose other low levels."
        )


def _check_baselines(study: Study, design: Design) -> None:
    baselines = design.rows * [factor.condition for factor in study.factors]
    allowed = designs.permitted(study, study.factors, baselines)
    if not allowed.all():
        levels = next(Design("", study.factors, baselines[~allowed]).treatments())
        raise FactorbenchError(
            f"design.exclude: it forbids {designs.code_of(study.factors, levels)}, the baseline of a condition that "
            "is run. Narrow the exclusion, or exclude the whole condition."
        )
