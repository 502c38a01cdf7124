"""Set-ups as the unit of replication: the repeats on one set-up, averaged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite
from statistics import fmean

from factorbench.analysis import anova
from factorbench.analysis.design.designs import choices, code_of
from factorbench.analysis.study import Level, Levels, Limit, Study, Trial

Treatment = tuple[tuple[str, Level], ...]
"""Levels by factor name, as a key."""


@dataclass(frozen=True)
class Measurement:
    setup: int
    round: int
    time: int
    """The place of its last good trial among those given."""
    levels: Levels
    response: float
    limited: Mapping[str, float]
    """For each metric that has a limit and was reported, the value of the repeat that came nearest to breaking it."""
    board: str = ""
    """In a pool."""


def succeeded(trial: Trial) -> bool:
    return trial.response is not None and isfinite(trial.response)


def treatment_of(trial: Trial) -> Treatment:
    return tuple(trial.levels.items())


def holds(levels: Levels, part: Levels) -> bool:
    return all(levels[name] == level for name, level in part.items())


def by_condition(conditions: Sequence[Levels], trials: Sequence[Trial]) -> list[list[Trial]]:
    groups: dict[tuple[Level, ...], list[Trial]] = {tuple(condition.values()): [] for condition in conditions}
    for trial in trials:
        groups[tuple(trial.levels[name] for name in conditions[0])].append(trial)
    return list(groups.values())


def first_anova(study: Study, trials: Sequence[Trial]) -> anova.Anova:
    """Of round 1, the only factorial design."""
    good = [replace(t, code=code_of(choices(study), t.levels)) for t in trials if t.round == 1 and succeeded(t)]
    return anova.analyse(anova.Observations.from_trials(good), study.alpha)


def readings(study: Study, metric: str, trials: Sequence[Trial]) -> list[float]:
    """The metric in each trial that gave a result and reported it."""
    values = (t.response if metric == study.response else t.metrics.get(metric) for t in trials if succeeded(t))
    return [value for value in values if value is not None and isfinite(value)]


def breaches(study: Study, trials: Sequence[Trial]) -> list[str]:
    return [breach for limit in study.limits if (breach := limit.breach(readings(study, limit.metric, trials)))]


def _excess(limit: Limit, value: float) -> float:
    return max(-inf if limit.max is None else value - limit.max, -inf if limit.min is None else limit.min - value)


def measurements(study: Study, trials: Sequence[Trial]) -> list[Measurement]:
    """In order of set-up number. A set-up with no good trial is left out."""
    by_setup: dict[int, list[tuple[int, Trial]]] = {}
    for time, trial in enumerate(trials):
        if succeeded(trial):
            by_setup.setdefault(trial.setup, []).append((time, trial))
    found = []
    for setup, timed in sorted(by_setup.items()):
        time, last = timed[-1]
        response = fmean(trial.response for _, trial in timed if trial.response is not None)
        limited = {
            limit.metric: max(values, key=partial(_excess, limit))
            for limit in study.limits
            if (values := readings(study, limit.metric, [trial for _, trial in timed]))
        }
        board = last.sensor if study.boards > 1 else ""
        found.append(Measurement(setup, last.round, time, last.levels, response, limited, board))
    return found
