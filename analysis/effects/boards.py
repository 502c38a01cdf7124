"""Finds the boards of a pool that do not measure like the rest."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from factorbench.analysis.study import Trial

_NOTABLE = 0.05
"""Of the mean response. No two boards are exactly alike."""


def odd_boards(trials: Sequence[Trial], alpha: float) -> Iterator[tuple[str, float]]:
    """Each with how much more it gives than the others at the same levels. Of two boards, one is named."""
    by_setup: dict[tuple[int, str], list[Trial]] = {}
    for trial in trials:
        if trial.response is not None:
            by_setup.setdefault((trial.setup, trial.sensor), []).append(trial)
    boards = np.array([board for _, board in by_setup])
    treatments = np.array([repr(sorted(own[0].levels.items())) for own in by_setup.values()])
    responses = np.array([fmean(trial.response or 0 for trial in own) for own in by_setup.values()])
    names = sorted(set(boards.tolist()))
    least, most = _NOTABLE * np.abs(responses).mean() if names else 0, len(names) // 2
    for _ in range(most):
        tested = {name: _offset(responses, treatments, boards == name, alpha / len(names)) for name in names}
        name = max(names, key=lambda name: abs(tested[name][0]) - tested[name][1])
        offset, margin = tested[name]
        if abs(offset) <= max(margin, least):
            return
        yield name, offset
        names.remove(name)
        responses, treatments, boards = (column[boards != name] for column in (responses, treatments, boards))


def _offset(responses: np.ndarray, treatments: np.ndarray, is_own: np.ndarray, alpha: float) -> tuple[float, float]:
    """The estimate and its margin, from the treatments that this board and another both ran."""
    groups, place = np.unique(treatments, return_inverse=True)
    y, x = (each - (np.bincount(place, each) / np.bincount(place))[place] for each in (responses, 1.0 * is_own))
    df = len(y) - len(groups) - 1
    if df < 1 or not x.any():
        return 0, np.inf
    offset = x @ y / (x @ x)
    error = np.sqrt(((y - offset * x) ** 2).sum() / df / (x @ x))
    return float(offset), float(stdtrit(df, 1 - alpha / 2) * error)
