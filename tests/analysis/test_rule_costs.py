"""The search for costly rules, on a simulated sensor whose costs are known."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.analysis.rule_costs import capacity
from factorbench.analysis.rule_costs.costing import costs
from factorbench.analysis.rule_costs.heats import ALL, KEPT, Timing
from factorbench.analysis.rule_costs.rule_set import Rule, RuleSet

BASE_S, SHARED_S = 0.3, 0.3


class Sensor:
    """A rule costs only while a setter of each bit that it tests is loaded. The CPU's speed swings between heats."""

    def __init__(self, rules, seconds, seed=0, alerts=None):
        self.rule_set, self.seconds, self.alerts = RuleSet(rules), seconds, alerts or {}
        self.random, self.heats = random.Random(seed), {}

    def cpu_s(self, places, is_shared=True):
        rules = self.rule_set.rules
        bits = {bit for place in places for bit in rules[place].sets}
        own = sum(cost for place, cost in self.seconds.items() if place in places and rules[place].tests <= bits)
        return BASE_S + SHARED_S * is_shared + own

    def __call__(self, heat):
        assert heat.name not in self.heats
        speed = self.random.uniform(1, 1.8) * heat.laps
        self.heats[heat.name] = {
            lane.name: Timing(
                self.cpu_s(lane.rules, lane.has_backdrop or bool(lane.rules)) * speed * self.random.gauss(1, 0.006),
                load_s=0.1 + len(lane.rules) / 1000,
                memory_mb=40 + len(lane.rules) / 100,
                alerts=self.alerts if lane.name == ALL else {},
            )
            for lane in heat.lanes
        }
        return self.heats[heat.name]

    def costs(self):
        return costs(self.rule_set, self, 10_000, 0.05)


def plain(count, groups=8):
    return [Rule(place + 1, f"group {place % groups}", pattern_bytes=place * 7 % 23) for place in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_five_planted_rules_are_found_with_their_shares(seed):
    planted = dict(zip(random.Random(seed).sample(range(5000), 5), (0.6, 0.3, 0.15, 0.08, 0.05), strict=True))
    first = next(iter(planted))
    sensor = Sensor(plain(5000), planted, seed, alerts={str(first + 1): 7, "99999": 2})
    found, whole = sensor.costs(), BASE_S + SHARED_S + sum(planted.values())
    assert [rule.sid - 1 for rule in found.rules[:5]] == list(planted)
    for rule, seconds in zip(found.rules, planted.values(), strict=False):
        assert rule.share_pct == pytest.approx(100 * seconds / whole, rel=0.15)
        assert 0 < rule.interval_pct[0] < rule.share_pct < rule.interval_pct[1]
    assert (found.rules[0].alerts, found.proposal.alerts, found.alerts) == (7, 7, 9)
    assert found.proposal.saves_pct == pytest.approx(100 * sum(planted.values()) / whole, abs=1)
    assert found.shared_pct == pytest.approx(100 * SHARED_S / whole, abs=1)
    group = found.groups[0]
    assert (group.name, group.rules, group.alerts) == (f"group {first % 8}", 625, 7)
    assert (group.memory_mb, group.load_s) == pytest.approx((6.25, 0.625), abs=0.01)


def test_noise_is_seldom_listed():
    found = [Sensor(plain(400, groups=20), {}, seed).costs() for seed in range(20)]
    assert sum(bool(each.rules or each.groups) for each in found) <= 2


def test_a_cost_that_is_spread_thin_is_the_group_s_alone():
    found = Sensor(plain(4000), dict.fromkeys(range(3, 4000, 8), 0.0001)).costs()
    assert [group.name for group in found.groups] == ["group 3"]
    assert found.rules == () and found.proposal is None


def test_a_small_group_that_is_costly_as_a_whole_is_proposed_but_for_the_setters_that_others_need():
    bit = frozenset({"flowbits a"})
    rules = [*plain(4000), Rule(9001, "group 3", sets=bit), Rule(9002, "group 4", tests=bit)]
    found = Sensor(rules, dict.fromkeys(range(3, 4000, 8), 0.0006)).costs()
    assert sorted(map(int, found.proposal.keys)) == [*range(4, 4001, 8)]
    assert found.proposal.saves_pct == pytest.approx(100 / 3, abs=2) and len(found.groups[0].proposed) > 490


def test_thinly_spread_costs_do_not_use_up_the_search():
    spread = {place: 0.00015 for place in range(8000) if place % 8 < 3}
    assert Sensor(plain(8000), spread | {4005: 0.04}).costs().rules[0].sid == 4006


def test_a_modest_rule_in_a_huge_group_is_found_beside_many_costlier_ones():
    rules = [*plain(400), *(Rule(1000 + number, "huge") for number in range(5000))]
    seconds = dict.fromkeys(range(0, 400, 33), 0.05) | {3000: 0.02}
    assert rules[3000].sid in [rule.sid for rule in Sensor(rules, seconds).costs().rules]


def with_flowbit(testers):
    bit = frozenset({"flowbits a"})
    return [
        *plain(200),
        Rule(1001, "setters", sets=bit),
        *(Rule(2001 + number, f"group {number % 8}", tests=bit) for number in range(testers)),
    ]


def test_a_tester_is_timed_with_its_setter_and_not_charged_for_it():
    found = Sensor(with_flowbit(3), {200: 0.1, 201: 0.3}).costs()
    assert {rule.sid: round(rule.share_pct, -1) for rule in found.rules} == {2001: 30, 1001: 10}
    assert {group.name: round(group.share_pct, -1) for group in found.groups} == {"group 0": 30, "setters": 10}
    assert sorted(found.proposal.keys) == ["1001", "2001", "2002", "2003"]


def test_a_setter_that_many_need_is_listed_and_not_proposed():
    found = Sensor(with_flowbit(11), {200: 0.2}).costs()
    assert [(rule.sid, rule.objection, len(rule.testers)) for rule in found.rules] == [(1001, "flowbits", 11)]
    assert found.proposal is None


def test_alerts_are_given_up_only_for_a_large_share():
    found = Sensor(plain(200), {0: 0.2, 1: 0.025, 2: 0.025}, alerts={"1": 3, "2": 3}).costs()
    assert {rule.sid: rule.objection for rule in found.rules} == {1: None, 2: "alerts", 3: None}
    assert (found.proposal.keys, found.proposal.alerts) == (("1", "3"), 3)


def test_rules_that_steer_or_are_superseded_belong_to_no_group():
    rules = [Rule(1, "a", steers=True), Rule(2, "a", rev=1), Rule(2, "b", rev=3), Rule(2, "c", rev=3)]
    assert RuleSet(rules).groups == {"b": {2}}


def test_a_resumed_run_asks_for_the_same_heats():
    sensor = Sensor(plain(300), {17: 0.2, 100: 0.05})
    found = sensor.costs()
    assert costs(RuleSet(plain(300)), lambda heat: sensor.heats[heat.name], 10_000, 0.05) == found


bits = st.frozensets(st.sampled_from("abcde"), max_size=2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(bits, bits), min_size=1, max_size=12))
def test_no_rule_that_is_kept_tests_a_bit_of_one_that_is_given_up(uses):
    rule_set = RuleSet([Rule(sid, "", sets=sets, tests=tests) for sid, (sets, tests) in enumerate(uses)])
    gone, needed = rule_set.with_testers([0]), rule_set.with_setters([0])
    for one, (sets, _) in enumerate(uses):
        for other in (other for other, (_, tests) in enumerate(uses) if sets & tests):
            assert other in gone or one not in gone
            assert one in needed or other not in needed


@pytest.mark.parametrize(("gain", "pairs"), [(500, 4), (0, 6)])
def test_live_trials_come_in_pairs_until_the_gain_is_clear(gain, pairs):
    noise, outcomes = random.Random(1), []
    while sides := capacity.next_sides(outcomes, 0.05, seed=1):
        outcomes.append((sides[0], 1000 + gain * (sides[0] == KEPT) + noise.gauss(0, 20)))
    assert [{outcomes[n][0], outcomes[n + 1][0]} for n in range(0, len(outcomes), 2)] == [{ALL, KEPT}] * pairs
    low, high = capacity.compared(outcomes, 0.05).interval
    assert low < gain < high and (low > 0) == (gain > 0)
