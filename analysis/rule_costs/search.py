"""From groups down to single rules: time the parts of whatever is costliest, until only single rules are left.

One heat's noise only decides where to look. What is listed is measured afresh, in `estimates`.
"""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from factorbench.analysis.rule_costs.heats import BACKDROP, SETTERS, Heat, Lane, Timer, Timing
from factorbench.analysis.rule_costs.rule_set import Choice, RuleSet

PARTS = 4
"""Lanes in a heat, beside those that they are compared with."""
_MOST_SPLITS = 72


@dataclass(frozen=True)
class Suspect:
    name: str
    rules: Choice
    cost: float
    """In times the backdrop's CPU time."""


@dataclass(frozen=True)
class Course:
    """What all the heats of a run have in common."""

    rule_set: RuleSet
    timer: Timer
    laps: int

    def race(self, name: str, parts: Mapping[str, Choice], setters: Choice) -> tuple[Timing, Timing, list[Timing]]:
        """The times of the backdrop, of the lane that the parts are added to, and of each part with what it needs."""
        steering = self.rule_set.steering
        lanes = [Lane(BACKDROP, steering)]
        if setters - steering:
            lanes.append(Lane(SETTERS, steering | setters))
        reference = lanes[-1]
        added = [
            Lane(f"with {part}", reference.rules | self.rule_set.with_setters(rules)) for part, rules in parts.items()
        ]
        timings = self.timer(Heat(name, (*lanes, *added), self.laps))
        return timings[BACKDROP], timings[reference.name], [timings[lane.name] for lane in added]


def screen(course: Course) -> Iterator[tuple[Suspect, Timing]]:
    """Each group, and what it adds to the backdrop. That includes the setters that it needs from other groups."""
    groups = course.rule_set.groups
    for start in range(0, len(groups), PARTS):
        parts = dict(islice(groups.items(), start, start + PARTS))
        heat = f"groups {start + 1} to {start + len(parts)} of {len(groups)}"
        backdrop, _, timings = course.race(heat, parts, frozenset())
        for (name, rules), timing in zip(parts.items(), timings, strict=True):
            added = Timing(
                timing.cpu_s - backdrop.cpu_s, timing.load_s - backdrop.load_s, timing.memory_mb - backdrop.memory_mb
            )
            yield Suspect(name, rules, added.cpu_s / backdrop.cpu_s), added


def split(course: Course, groups: list[Suspect], least_cost: float) -> tuple[list[Suspect], int]:
    """The single rules that seem to cost at least `least_cost`, and how many larger parts were left unsplit.

    The part that promises most for each heat that it still needs goes first.
    """
    rule_set = course.rule_set
    singles: list[Suspect] = []
    waiting: list[tuple[float, int, Suspect]] = []

    def follow(suspect: Suspect, promise: float) -> None:
        if suspect.cost < least_cost:
            return
        if len(suspect.rules) == 1:
            singles.append(Suspect(f"sid {rule_set.rules[min(suspect.rules)].key}", suspect.rules, suspect.cost))
        else:
            heats_left = math.ceil(math.log2(len(suspect.rules)) / math.log2(PARTS))
            heapq.heappush(waiting, (-promise / heats_left, min(suspect.rules), suspect))

    for group in groups:
        follow(group, promise=2 * group.cost)  # Until it is split, it may hide one rule.
    for number in range(1, _MOST_SPLITS + 1):
        if not waiting:
            break
        whole = heapq.heappop(waiting)[-1]
        parts = {f"part {place}": part for place, part in enumerate(_parts(rule_set, whole.rules), 1)}
        heat = f"split {number}: {len(whole.rules):,} rules of {whole.name}"
        backdrop, reference, timings = course.race(heat, parts, rule_set.with_setters(whole.rules) - whole.rules)
        added = [max(0, timing.cpu_s - reference.cpu_s) / backdrop.cpu_s for timing in timings]
        for part, cost in zip(parts.values(), added, strict=True):
            # A part with all of the cost may hide one rule. One with a quarter of it mostly has many cheap ones.
            follow(Suspect(whole.name, part, cost), promise=2 * cost**2 / (sum(added) or 1))
    return singles, len(waiting)


def _parts(rule_set: RuleSet, rules: Choice) -> list[Choice]:
    """Rules with short patterns stay together, so that the other parts mostly cost nothing and are dropped."""
    ordered = sorted(rules, key=lambda place: (rule_set.rules[place].pattern_bytes, place))
    count = min(PARTS, len(ordered))
    return [frozenset(ordered[len(ordered) * n // count : len(ordered) * (n + 1) // count]) for n in range(count)]
