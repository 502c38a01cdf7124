"""A sensor's rules: their groups, and which of them work only together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

Choice = frozenset[int]
"""Some of the rules, each by its place in the set, from 0."""


def rule_key(gid: int, sid: int) -> str:
    """As Suricata's alerts and suricata-update name a rule."""
    return str(sid) if gid == 1 else f"{gid}:{sid}"


@dataclass(frozen=True)
class Rule:
    sid: int
    group: str
    message: str = ""
    gid: int = 1
    rev: int = 0
    pattern_bytes: int = 0
    """The length of the text that the prefilter looks for. The shorter it is, the more often the rule is tried."""
    sets: frozenset[str] = frozenset()
    """The flowbits, and the like, that it changes."""
    tests: frozenset[str] = frozenset()
    steers: bool = False
    """It spares the others work, as a `pass` rule does. Such a rule is always loaded, and never proposed."""

    @property
    def key(self) -> str:
        return rule_key(self.gid, self.sid)


@dataclass(frozen=True)
class RuleSet:
    rules: Sequence[Rule]

    @cached_property
    def everything(self) -> Choice:
        return frozenset(range(len(self.rules)))

    @cached_property
    def steering(self) -> Choice:
        return self.with_setters(place for place, rule in enumerate(self.rules) if rule.steers)

    @cached_property
    def groups(self) -> Mapping[str, Choice]:
        """Of the rules that could be given up. Where several have one sid, only the first of the newest is loaded."""
        loaded = {
            self.rules[place].key: place for place in sorted(self.everything, key=lambda p: (self.rules[p].rev, -p))
        }
        members = defaultdict(list)
        for place in sorted(set(loaded.values()) - self.steering):
            members[self.rules[place].group].append(place)
        return {name: frozenset(places) for name, places in members.items()}

    def with_setters(self, places: Iterable[int]) -> Choice:
        """With every rule that sets what one of them tests. Without those they would not do their usual work."""
        return _followed(places, lambda place: self.rules[place].tests, self._setters)

    def with_testers(self, places: Iterable[int]) -> Choice:
        """With every rule that tests what one of them sets. While one is left, suricata-update keeps the setter."""
        return _followed(places, lambda place: self.rules[place].sets, self._testers)

    def without(self, keys: Collection[str]) -> Choice:
        return frozenset(place for place, rule in enumerate(self.rules) if rule.key not in keys)

    @cached_property
    def _setters(self) -> Mapping[str, Collection[int]]:
        return _by_name(rule.sets for rule in self.rules)

    @cached_property
    def _testers(self) -> Mapping[str, Collection[int]]:
        return _by_name(rule.tests for rule in self.rules)


def _by_name(names_of_rules: Iterable[Collection[str]]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, names in enumerate(names_of_rules):
        for name in names:
            places[name].append(place)
    return dict(places)


def _followed(
    start: Iterable[int], names_of: Callable[[int], Iterable[str]], leads_to: Mapping[str, Collection[int]]
) -> Choice:
    reached, seen = set(start), set[str]()
    fresh = set(reached)
    while new_names := {name for place in fresh for name in names_of(place)} - seen:
        seen |= new_names
        fresh = {place for name in new_names for place in leads_to.get(name, ())} - reached
        reached |= fresh
    return frozenset(reached)
