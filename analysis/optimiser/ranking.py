"""Ranks the level combinations of a table by their mean, and says how sure each lead is."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from scipy import special

from factorbench.analysis.effects.anova_table import figure, probability
from factorbench.analysis.ranges import possible_mean
from factorbench.analysis.study import BASELINE_CODE, Goal, Limit
from factorbench.analysis.tables.trial_table import Measured
from factorbench.text import aligned

_ROWS_SHOWN = 40


@dataclass(frozen=True)
class Entry:
    code: str
    levels: Mapping[str, str]
    setups: int
    mean: float
    interval: tuple[float, float] | None
    gain: float | None
    """Over the target, or else the baseline. Positive is better."""
    p: float | None
    """Of a gain this far above the least that counts, allowing for every combination that was tried."""
    sure: bool
    beats: bool
    """By its mean alone, and within the limits."""
    broken_limits: tuple[str, ...]


@dataclass(frozen=True)
class Ranking:
    entries: tuple[Entry, ...]
    """Best first, with those that break a limit last."""
    reference: float | None
    """The target, or else the baseline's mean."""

    @property
    def best(self) -> Entry | None:
        return None if self.entries[0].broken_limits else self.entries[0]

    @property
    def survivors(self) -> list[str]:
        if self.reference is None:
            return [self.best.code] if self.best else []
        return list(dict.fromkeys(entry.code for entry in self.entries if entry.beats))


@dataclass(frozen=True)
class _Mean:
    value: float
    count: int = 0
    variance: float | None = 0.0
    """Of the mean, not of one value. None when nothing was replicated."""
    df: int = 1


def rank(
    setups: Sequence[Measured],
    goal: Goal = "minimize",
    target: float | None = None,
    min_gain: float = 0.0,
    limits: Sequence[Limit] = (),
    alpha: float = 0.05,
    response: str = "",
) -> Ranking:
    groups: dict[Hashable, list[Measured]] = {}
    for setup in setups:
        groups.setdefault(setup.combination, []).append(setup)
    means = _means({key: [setup.value for setup in group] for key, group in groups.items()})
    baseline = next((key for key, group in groups.items() if not group[0].treatment), None)
    reference = means.get(baseline) if target is None else _Mean(target)
    tried = len(groups) - (target is None)
    sign = 1 if goal == "maximize" else -1

    entries = []
    for key, group in groups.items():
        mean, broken = means[key], _broken(group, limits)
        gain = p = None
        if reference and reference is not mean:
            gain = sign * (mean.value - reference.value) + 0
            p = _p(gain - min_gain, mean, reference)
            # Bonferroni, so that the luckiest of many is not taken for a win.
            p = None if p is None else min(1.0, p * tried)
        beats = gain is not None and gain > 0 and gain >= min_gain and not broken
        sure = beats and p is not None and p <= alpha
        first = group[0]
        if interval := _interval(mean, alpha):
            interval = possible_mean(response, interval, [setup.value for setup in group])
        entries.append(Entry(first.code, first.levels, len(group), mean.value, interval, gain, p, sure, beats, broken))
    entries.sort(key=lambda e: (bool(e.broken_limits), -sign * e.mean, e.code != BASELINE_CODE, len(e.code), e.code))
    return Ranking(tuple(entries), reference.value if reference else None)


def _means(groups: Mapping[Hashable, Sequence[float]]) -> dict[Hashable, _Mean]:
    """A combination that was measured once borrows the others' variance."""
    own = {key: variance(values) for key, values in groups.items() if len(values) > 1}
    df = sum(len(values) - 1 for values in groups.values())
    pooled = sum(own[key] * (len(groups[key]) - 1) for key in own) / df if df else None
    return {
        key: _Mean(fmean(values), len(values), own[key] / len(values), len(values) - 1)
        if key in own
        else _Mean(values[0], 1, pooled, df)
        for key, values in groups.items()
    }


def _interval(mean: _Mean, alpha: float) -> tuple[float, float] | None:
    if mean.variance is None:
        return None
    half_width = float(special.stdtrit(mean.df, 1 - alpha / 2)) * math.sqrt(mean.variance)
    return mean.value - half_width, mean.value + half_width


def _p(excess: float, mean: _Mean, reference: _Mean) -> float | None:
    """Two-sided, by Welch's test. A shortfall is 1: only gains are in question."""
    if mean.variance is None or reference.variance is None:
        return None
    if excess <= 0:
        return 1.0
    total = mean.variance + reference.variance
    if not total:
        # Equal values, such as no loss in every trial, leave no t. Count how seldom chance would order them so.
        orders = math.comb(mean.count + reference.count, mean.count) if reference.count else 1 << mean.count
        return 2 / orders
    df = 1 / ((mean.variance / total) ** 2 / mean.df + (reference.variance / total) ** 2 / reference.df)
    return 2 * float(special.stdtr(df, -excess / math.sqrt(total)))


def _broken(group: Sequence[Measured], limits: Sequence[Limit]) -> tuple[str, ...]:
    found = ((limit, [value for setup in group for value in setup.metrics[limit.metric]]) for limit in limits)
    return tuple(
        filter(None, (limit.breach(values) if values else f"{limit.metric} unknown" for limit, values in found))
    )


def as_table(ranking: Ranking, alpha: float) -> str:
    factors = list(ranking.entries[0].levels)
    rows = [["code", *factors, "n", "mean", f"{100 * (1 - alpha):g}% interval", "gain", "p", ""]]
    for entry in ranking.entries[:_ROWS_SHOWN]:
        outcome = "; ".join(entry.broken_limits) or ("sure" if entry.sure else "not sure" if entry.beats else "")
        interval = " to ".join(map(figure, entry.interval or ()))
        figures = [str(entry.setups), figure(entry.mean), interval, figure(entry.gain), probability(entry.p)]
        rows.append([entry.code, *entry.levels.values(), *figures, outcome])
    hidden = len(ranking.entries) - _ROWS_SHOWN
    return aligned(rows) + (f"\n... and {hidden:,} more, which --json lists." if hidden > 0 else "")


def conclusion_of(ranking: Ranking, against: str, may_share_setups: bool) -> str:
    best = ranking.best
    if best is None:
        return "No combination keeps to the limits."
    levels = ", ".join(f"{name}={level}" for name, level in best.levels.items())
    lead = f"Best mean: {best.code}{f' ({levels})' if levels else ''}, {figure(best.mean)}."
    if ranking.reference is None:
        return f"{lead} With no target and no baseline (N) in the table, nothing says that it is a gain."
    if not best.beats:
        return f"{lead} Nothing beats {against}."
    if best.p is None:
        sureness = "but with one set-up each there is no telling that from noise"
    elif not best.sure:
        sureness = f"but that may be noise (p {probability(best.p)})"
    else:
        caveat = ", if its rows are separate set-ups" if may_share_setups else ""
        sureness = f"which is more than noise (p {probability(best.p)}){caveat}"
    return f"{lead} It beats {against}, {sureness}. The best of several means flatters: measure it again."
