"""What suspects cost, from fresh heats. A few are the factors of one design, and each of its heats is a block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from factorbench.analysis.anova import Observations, analyse
from factorbench.analysis.rule_costs.findings import Interval
from factorbench.analysis.rule_costs.rule_set import Choice, RuleSet
from factorbench.analysis.rule_costs.search import PARTS, Course, Suspect
from factorbench.analysis.study import LETTERS

_BLOCKS = 4
_ALIKE = 4
"""The most by which the costs in one design differ. They share an estimate of the noise, which grows with a cost."""


@dataclass(frozen=True)
class Estimate:
    suspect: Suspect
    cost: float
    """In times the backdrop's CPU time."""
    interval: Interval
    load_s: float
    memory_mb: float


def beyond_noise(course: Course, suspects: Sequence[Suspect], alpha: float, what: str) -> list[Estimate]:
    """The costliest first. `what` names the suspects in the heats' names."""
    designs = _designs(course.rule_set, suspects)
    estimates = [
        estimate
        for number, members in enumerate(designs, 1)
        for estimate in _measured(course, members, alpha, f"costs of {what}, design {number} of {len(designs)}")
    ]
    return sorted(estimates, key=lambda estimate: -estimate.cost)


def _setters(rule_set: RuleSet, members: Sequence[Suspect]) -> Choice:
    return frozenset().union(*(rule_set.with_setters(member.rules) - member.rules for member in members))


def _designs(rule_set: RuleSet, suspects: Sequence[Suspect]) -> list[list[Suspect]]:
    """Every lane of a design has all its members' setters, so no member may hold a setter of another."""
    designs: list[list[Suspect]] = []
    for suspect in sorted(suspects, key=lambda suspect: -suspect.cost):
        for members in designs:
            if len(members) < PARTS and members[0].cost <= _ALIKE * suspect.cost:
                setters = _setters(rule_set, [*members, suspect])
                if not any(member.rules & setters for member in (*members, suspect)):
                    members.append(suspect)
                    break
        else:
            designs.append([suspect])
    return designs


def _measured(course: Course, members: Sequence[Suspect], alpha: float, name: str) -> Iterator[Estimate]:
    parts, setters = {member.name: member.rules for member in members}, _setters(course.rule_set, members)
    heats = [course.race(f"{name}, block {block + 1}", parts, setters) for block in range(_BLOCKS)]
    treatments = [(), *(((letter, 1),) for letter in LETTERS[: len(members)])]
    observations = Observations.from_treatments(
        treatments * _BLOCKS,
        [timing.cpu_s / backdrop.cpu_s for backdrop, reference, timings in heats for timing in (reference, *timings)],
        [block for block in range(_BLOCKS) for _ in treatments],
    )
    terms = {term.name: term for term in analyse(observations, alpha).terms}
    for place, member in enumerate(members):
        term = terms[LETTERS[place]]
        if term.effect and term.interval and term.interval[0] > 0 and term.p_holm <= alpha:
            load_s = fmean(timings[place].load_s - reference.load_s for _, reference, timings in heats)
            memory_mb = fmean(timings[place].memory_mb - reference.memory_mb for _, reference, timings in heats)
            yield Estimate(member, term.effect, term.interval, load_s, memory_mb)
