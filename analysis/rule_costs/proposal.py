"""Which of the costly rules and groups are worth giving up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from factorbench.analysis.rule_costs.estimates import Estimate
from factorbench.analysis.rule_costs.findings import Objection
from factorbench.analysis.rule_costs.rule_set import Choice, RuleSet

_MOST_TESTERS = 10
"""A rule is not proposed if more would have to go with it."""
_WORTH_ALERTS = 0.05
"""The least share for which a rule that alerts on this very traffic is given up."""
_WORTH_A_GROUP, _WORTH_EACH_RULE = 0.1, 0.01 / 50


@dataclass(frozen=True)
class Proposer:
    rule_set: RuleSet
    alerts: Mapping[str, float]
    full_cost: float
    """The time with all rules, in times the backdrop's."""
    rules: Sequence[Estimate]

    def objection(self, rule: Estimate) -> Objection | None:
        given_up = self.rule_set.with_testers(rule.suspect.rules)
        if len(given_up) > 1 + _MOST_TESTERS:
            return "flowbits"
        has_alerts = any(self.alerts.get(self.rule_set.rules[place].key) for place in given_up)
        return "alerts" if has_alerts and rule.cost / self.full_cost < _WORTH_ALERTS else None

    def single_rules(self) -> list[int]:
        """The costliest first, each with the rules that test its flowbits."""
        packages = (self.rule_set.with_testers(rule.suspect.rules) for rule in self.rules if not self.objection(rule))
        return list(dict.fromkeys(place for package in packages for place in sorted(package)))

    def rest_of(self, group: Estimate) -> Choice:
        """Its rules that are not listed singly, where together they cost much. Setters that others need stay."""
        listed = [rule for rule in self.rules if rule.suspect.rules <= group.suspect.rules]
        rest = group.suspect.rules.difference(self.single_rules(), *(rule.suspect.rules for rule in listed))
        share = (group.cost - sum(rule.cost for rule in listed)) / self.full_cost
        if share < max(_WORTH_A_GROUP, _WORTH_EACH_RULE * len(rest)):
            return frozenset()
        return rest - self.rule_set.with_setters(self.rule_set.everything.difference(rest, self.single_rules()))
