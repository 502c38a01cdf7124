"""The whole method: screen the groups, split the costly ones, measure afresh, and time the proposal in the full set."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtrit

from factorbench.analysis.rule_costs import estimates, search
from factorbench.analysis.rule_costs.estimates import Estimate
from factorbench.analysis.rule_costs.findings import (
    Costs,
    GroupCost,
    GroupSize,
    Interval,
    NamedRule,
    Objection,
    Proposal,
    RuleCost,
)
from factorbench.analysis.rule_costs.heats import ALL, BACKDROP, KEPT, NO_RULES, Heat, Lane, Timer, Timings
from factorbench.analysis.rule_costs.proposal import Proposer
from factorbench.analysis.rule_costs.rule_set import Choice, RuleSet
from factorbench.analysis.rule_costs.search import Course, Suspect

_PASS_S = 0.5
"""A capture is looped until all the rules take about this long, so that an engine's start does not count."""
_LEAST_S_PER_PACKET = 3e-6
_NOISE = 0.015
"""Of the backdrop's time: a part that adds less is not followed."""
_LEAST_SHARE = 0.003
_MOST_RULES, _MOST_GROUPS = 16, 8
_FULL_HEATS = 3


def costs(rule_set: RuleSet, timer: Timer, packets: int, alpha: float) -> Costs:
    """`packets` is the length of the capture. `timer` makes a heat, or recalls it."""
    first = timer(Heat("first pass, with all rules", _full_lanes(rule_set)))
    alerts = first[ALL].alerts
    pass_s = max(0, first[ALL].cpu_s - first[NO_RULES].cpu_s) + _LEAST_S_PER_PACKET * packets
    # Fresh flows come in an even number of laps.
    course = Course(rule_set, timer, 1 if pass_s >= _PASS_S else 2 * max(1, round(_PASS_S / pass_s / 2)))
    full_cost = first[ALL].cpu_s / first[BACKDROP].cpu_s
    least_cost = max(_NOISE, _LEAST_SHARE * full_cost)

    screened = list(search.screen(course))
    costly = [group for group, _ in screened if group.cost >= least_cost]
    singles, unsplit = search.split(course, costly, least_cost)
    groups = estimates.beyond_noise(course, _costliest(costly, _MOST_GROUPS), alpha, "groups")
    rules = estimates.beyond_noise(course, _costliest(singles, _MOST_RULES), alpha, "rules")

    proposer = Proposer(rule_set, alerts, full_cost, rules)
    rests = list(map(proposer.rest_of, groups))
    given_up = [*proposer.single_rules(), *(place for rest in rests for place in sorted(rest))]
    keys = tuple(dict.fromkeys(rule_set.rules[place].key for place in given_up))
    lanes = _full_lanes(rule_set) + ((Lane(KEPT, rule_set.without(keys), False),) if keys else ())
    full = [timer(Heat(f"the full set, {n + 1} of {_FULL_HEATS}", lanes, course.laps)) for n in range(_FULL_HEATS)]
    backdrop_pct, margin = _percent_of_all(full, BACKDROP, alpha)
    no_rules_pct, _ = _percent_of_all(full, NO_RULES, alpha)
    reading = _Reading(rule_set, alerts, backdrop_pct, margin)
    sizes = [GroupSize(g.name, len(g.rules), _size(added.memory_mb), _size(added.load_s)) for g, added in screened]
    return Costs(
        tuple(reading.rule(rule, proposer.objection(rule)) for rule in rules),
        tuple(map(reading.group, groups, rests)),
        _proposal(keys, alerts, full, alpha) if keys else None,
        len(rule_set.rules),
        packets,
        round(sum(alerts.values())),
        round(1e6 * fmean(heat[ALL].cpu_s for heat in full) / (packets * course.laps), 3),
        _size(100 - no_rules_pct),
        _size(min(100, backdrop_pct) - no_rules_pct),
        tuple(sorted(sizes, key=lambda size: -size.memory_mb)),
        unsplit,
    )


def _full_lanes(rule_set: RuleSet) -> tuple[Lane, ...]:
    """The costliest to load comes last, so that its memory limit allows for the others."""
    return Lane(NO_RULES, frozenset(), False), Lane(BACKDROP, rule_set.steering), Lane(ALL, rule_set.everything, False)


def _costliest(suspects: Iterable[Suspect], count: int) -> list[Suspect]:
    return sorted(suspects, key=lambda suspect: -suspect.cost)[:count]


def _size(difference: float) -> float:
    return round(max(0, difference), 2)


def _percent_of_all(heats: Sequence[Timings], lane: str, alpha: float) -> tuple[float, float]:
    """A lane's time, and half its interval."""
    values = [100 * heat[lane].cpu_s / heat[ALL].cpu_s for heat in heats]
    return fmean(values), float(stdtrit(len(values) - 1, 1 - alpha / 2)) * stdev(values) / math.sqrt(len(values))


def _proposal(keys: tuple[str, ...], alerts: Mapping[str, float], full: Sequence[Timings], alpha: float) -> Proposal:
    kept_pct, margin = _percent_of_all(full, KEPT, alpha)
    interval = round(100 - kept_pct - margin, 2), round(min(100, 100 - kept_pct + margin), 2)
    return Proposal(keys, round(sum(alerts.get(key, 0) for key in keys)), round(100 - kept_pct, 2), interval)


@dataclass(frozen=True)
class _Reading:
    """Turns estimates into shares of the full set's time."""

    rule_set: RuleSet
    alerts: Mapping[str, float]
    backdrop_pct: float
    backdrop_margin: float

    def _share(self, estimate: Estimate) -> tuple[float, Interval]:
        """The interval also holds the doubt about the backdrop's own share."""
        own = (estimate.interval[1] - estimate.cost) / estimate.cost
        spread = math.hypot(own, self.backdrop_margin / self.backdrop_pct)
        share, low, high = (
            _size(min(100, estimate.cost * self.backdrop_pct * factor)) for factor in (1, 1 - spread, 1 + spread)
        )
        return share, (low, high)

    def _alerts(self, places: Iterable[int]) -> int:
        return round(sum(self.alerts.get(self.rule_set.rules[place].key, 0) for place in places))

    def _named(self, places: Choice) -> tuple[NamedRule, ...]:
        rules = self.rule_set.rules
        return tuple(
            NamedRule(rules[place].key, rules[place].message, self._alerts([place])) for place in sorted(places)
        )

    def group(self, estimate: Estimate, proposed: Choice) -> GroupCost:
        name, places = estimate.suspect.name, estimate.suspect.rules
        size = _size(estimate.memory_mb), _size(estimate.load_s)
        return GroupCost(name, len(places), *self._share(estimate), self._alerts(places), *size, self._named(proposed))

    def rule(self, estimate: Estimate, objection: Objection | None) -> RuleCost:
        rules, [place] = self.rule_set.rules, estimate.suspect.rules
        testers = self._named(self.rule_set.with_testers([place]) - {place})
        rule, alerts = rules[place], self._alerts([place])
        return RuleCost(
            rule.sid, rule.gid, rule.message, rule.group, *self._share(estimate), alerts, testers, objection
        )
