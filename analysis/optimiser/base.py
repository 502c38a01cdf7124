"""What an optimiser is, and the registry that the experiment's `optimiser` key is looked up in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import ClassVar, NamedTuple

from factorbench.analysis.optimiser.sight import Sight
from factorbench.analysis.study import Levels, Study, Trial
from factorbench.registry import Registry


class Proposal(NamedTuple):
    levels: Levels
    why: str = ""
    """A phrase for `best_mean.py --next`."""


class Optimiser(ABC):
    """Picks the levels to try after screening, and the candidate that goes to the confirmation.

    One is made for each round and each condition, from the trials so far, of which at least one gave a result. The
    same trials must give the same answers, since a run that resumes asks again. Levels are by factor name, and a
    factor that is left out stays at its baseline. Budget, retries, limits and the confirmation are the planner's.
    """

    OPENS_WITH_CANDIDATE_FROM: ClassVar[float] = inf
    """Rounds of this many set-ups begin with the best settings so far, so the verdict's history need not ask again."""
    REPEATS_FAILURES_ITSELF: ClassVar[bool] = False
    """It learns from failures and proposes a treatment again if that is worth it, so the planner retries fewer."""

    def __init__(self, study: Study, condition: Levels, trials: Sequence[Trial]) -> None:
        self.study, self.condition, self.trials = study, condition, trials

    @abstractmethod
    def propose(self, count: int, most: int) -> Sequence[Proposal]:
        """The next round: `count` set-ups is its fair share, and over `most` are cut off. None ends the search."""

    @abstractmethod
    def candidate(self) -> Levels:
        """The best settings so far. The baseline where nothing seems to beat it."""

    def clarity(self) -> float:
        """The candidate's expected gain in noise deviations, or 0. The fainter, the more is kept to confirm it."""
        return 0.0

    def mishaps(self) -> float:
        """The share of trials that fail whatever their levels, if it can tell. The confirmation gets as many more."""
        return 0.0

    def completed(self, levels: Levels) -> Levels:
        return {factor.name: factor.levels[0] for factor in self.study.factors} | {**levels, **self.condition}


OPTIMISERS = Registry("factorbench.optimisers", Optimiser)  # type: ignore[type-abstract]


def hidden_by_screening(study: Study, condition: Levels, trials: Sequence[Trial]) -> list[Levels]:
    """What round 2 must measure to complete the screening, where blind levels have hidden others."""
    if 2 in study.earlier_confirmations:
        return []
    return Sight(study, [trial for trial in trials if trial.round == 1]).hidden(condition)


def optimiser_for(study: Study, condition: Levels, trials: Sequence[Trial]) -> Optimiser:
    """To it, a round that completed the screening is part of round 1."""
    if hidden_by_screening(study, condition, trials):
        trials = [replace(trial, round=max(trial.round - 1, 1)) for trial in trials]
    return OPTIMISERS[study.optimiser](study, condition, trials)
