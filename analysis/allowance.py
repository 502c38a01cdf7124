"""The allowance for failures that no level can cause, which keeps them from using up the trials of a run."""

from collections import Counter
from collections.abc import Sequence

from factorbench.analysis.study import Trial

FREE_PER_SETUP = 3
"""A set-up that fails more often than this may be at fault after all, as when its rate is beyond the generator."""


def charged(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that count towards `max_trials` and a set-up's retries. To the planner the others were never made."""
    failures: Counter[int] = Counter()
    kept = []
    for trial in trials:
        failures[trial.setup] += trial.blameless
        if not trial.blameless or failures[trial.setup] > FREE_PER_SETUP:
            kept.append(trial)
    return kept
