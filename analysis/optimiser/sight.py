"""Finds the levels under which the workload sees less than its limit of `seen_pct` allows.

Such a set-up is fast because it skips work, so its response says nothing about the other levels in it. `seen_pct` has
next to no noise, so the blame is found by elimination: a level that was part of a set-up that saw enough is cleared.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from factorbench.analysis.design.designs import baseline_of, choices, is_forbidden
from factorbench.analysis.design.space import Region, Term, is_within, reach_of
from factorbench.analysis.optimiser.measurements import Treatment, holds, readings, succeeded, treatment_of
from factorbench.analysis.study import SEEN_METRIC, Level, Levels, Study, Trial
from factorbench.analysis.verdict import SeesLess


def _way(region: Region) -> tuple[tuple[str, Level], ...]:
    """What regions share that differ only in how far out they begin."""
    return tuple((name, level if reach == "at" else reach) for name, level, reach in region)


@dataclass(frozen=True)
class Sight:
    study: Study
    trials: Sequence[Trial]
    """Of one condition."""

    @cached_property
    def sighted(self) -> list[Trial]:
        """The trials, failed ones too, less those of treatments that saw too little."""
        return [trial for trial in self.trials if treatment_of(trial) not in self._blind]

    @cached_property
    def regions(self) -> list[Region]:
        """A few that hold every blind treatment and no other, each with as few factors as the evidence allows."""
        suspects = {treatment: self._suspects(dict(treatment)) for treatment in self._blind}
        # A factor that is blind further out is a likelier cause than one that has never been.
        known = {_way(own[0]) for own in suspects.values() if len(own) == 1}
        suspects = {each: [r for r in own if _way(r) in known] or own for each, own in suspects.items()}
        options = list(dict.fromkeys(region for own in suspects.values() for region in own))
        covered = {region: {each for each in self._blind if is_within(dict(each), region)} for region in options}
        certain = {own[0] for own in suspects.values() if len(own) == 1}
        found, unexplained = [], set(self._blind)
        while unexplained:
            useful = [region for region in options if covered[region] & unexplained]
            ranks = {region: (region in certain, len(covered[region] & unexplained)) for region in useful}
            best = max(useful, key=ranks.__getitem__)
            # Levels that only ever came together cannot be told apart.
            alike = [r for r in useful if ranks[r] == ranks[best] and covered[r] == covered[best]]
            found.append(best if best in certain else tuple(dict.fromkeys(term for each in alike for term in each)))
            unexplained -= covered[best]
        held = {region: {each for each in self._blind if is_within(dict(each), region)} for region in found}
        return [region for region in found if not any(held[region] < other for other in held.values())]

    def allows(self, levels: Levels) -> bool:
        return not any(is_within(levels, region) for region in self.regions)

    def passed_over(self) -> tuple[SeesLess, ...]:
        """Each with the most that a treatment saw under it, since the others may have had further blind levels."""
        baseline, ways = baseline_of(self.study), {_way(region) for region in self.regions}
        return tuple(
            SeesLess(
                {name: level for name, level, _ in region if level != baseline[name]},
                max(seen for treatment, seen in self._blind.items() if is_within(dict(treatment), region)),
            )
            for region in self.regions
            if len(region) == 1 or not any(_way((term,)) in ways for term in region)
        )

    def hidden(self, condition: Levels) -> list[Levels]:
        """Each level that came only in blind set-ups and may be innocent, on its own. A fraction can hide them all."""
        if self.study.treatments:
            return []
        uncleared = [
            [(term,) for term in self._terms(dict(each)) if not self._cleared((term,))] for each in self._blind
        ]
        guilty = {own[0] for own in uncleared if len(own) == 1}
        counts = Counter(region for own in uncleared for region in own if region not in guilty)
        alone = ({**baseline_of(self.study), **condition, name: level} for ((name, level, _),) in counts)
        return [levels for levels in alone if not is_forbidden(self.study, levels)]

    @cached_property
    def _blind(self) -> dict[Treatment, float]:
        """The least that each blind treatment saw. One that sees as much as the baseline is never blind."""
        floors = [limit.min for limit in self.study.limits if limit.metric == SEEN_METRIC and limit.min is not None]
        if not floors:
            return {}
        baseline = baseline_of(self.study)
        at_baseline = [trial for trial in self.trials if holds(trial.levels, baseline)]
        enough = min([max(floors), *readings(self.study, SEEN_METRIC, at_baseline)])
        blind: dict[Treatment, float] = {}
        for trial in self.trials:
            treatment = treatment_of(trial)
            for seen in readings(self.study, SEEN_METRIC, [trial]):
                if seen < blind.get(treatment, enough):
                    blind[treatment] = seen
        return blind

    @cached_property
    def _saw_enough(self) -> list[Levels]:
        return [dict(each) for each in {treatment_of(trial) for trial in filter(succeeded, self.sighted)}]

    def _cleared(self, region: Region) -> bool:
        return any(is_within(levels, region) for levels in self._saw_enough)

    def _terms(self, levels: Levels) -> Iterator[Term]:
        for factor in choices(self.study):
            if (level := levels[factor.name]) != factor.levels[0]:
                yield factor.name, level, reach_of(factor, level) if factor.span else "at"

    def _suspects(self, levels: Levels) -> list[Region]:
        """The smallest parts of a blind treatment that are not cleared, or else exactly that treatment."""
        terms = list(self._terms(levels))
        for size in (1, 2, len(terms)):
            if parts := [part for part in combinations(terms, size) if not self._cleared(part)]:
                return parts
        return [tuple((factor.name, levels[factor.name], "at") for factor in choices(self.study))]
