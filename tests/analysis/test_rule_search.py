from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.analysis.rule_search import CountSearch, RuleProbe, RuleTrial, next_count

SEARCH = CountSearch(min_rules=10, max_rules=50_000, loss_pct=0, width_pct=5, seconds=2, max_trials=20)


def board(fast_enough=10**9, fits=10**9, barrier="memory"):
    """Each rule takes 0.01 MiB and a millisecond to load. A packet costs as much as 500 rules by itself."""

    def trial(probe):
        rules = probe.rules
        if rules > fits:
            return RuleTrial(rules, probe.seconds, None, barrier=barrier)
        loss_pct = 100 * max(0, 1 - (500 + fast_enough) / (500 + rules))
        return RuleTrial(rules, probe.seconds, loss_pct, 0, 40 + rules / 100, rules / 1000)

    return trial


def run(device, search=SEARCH):
    trials = []
    while isinstance(step := next_count(search, trials), RuleProbe):
        assert type(step.rules) is int and search.min_rules <= step.rules <= search.max_rules
        trials.append(device(step))
    return step, trials


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 40) | st.integers(1, 49_999), st.booleans())
def test_the_bounds_enclose_the_count(most, by_memory):
    count, trials = run(board(fits=most) if by_memory else board(fast_enough=most), replace(SEARCH, min_rules=1))
    assert count.lower_rules <= most < count.upper_rules <= max(1.05 * count.lower_rules, count.lower_rules + 1)
    assert (count.limit, count.validated, count.settled) == ("memory" if by_memory else "loss", True, True)
    assert (count.memory_mb, count.load_s) == (40 + count.lower_rules / 100, count.lower_rules / 1000)
    assert count.trials == len(trials) <= 20


@pytest.mark.parametrize(
    ("barrier", "words"), [("memory", "out of memory"), ("load_time", "still loading"), ("sensor", "stopped answering")]
)
def test_three_barriers_in_a_row_do_not_end_the_search(barrier, words):
    count, trials = run(board(fits=25, barrier=barrier))
    assert all(trial.barrier for trial in trials[:3])
    assert (count.lower_rules, count.upper_rules, count.limit) == (25, 26, barrier)
    assert words in count.explanation


def test_a_sensor_that_is_lost_once_sets_no_bound():
    devices = iter([board(fits=0, barrier="sensor")])
    count, _ = run(lambda probe: next(devices, board())(probe))
    assert (count.lower_rules, count.upper_rules, count.limit) == (50_000, None, "rules")


def test_too_little_memory_for_the_fewest_rules_is_a_count_of_none():
    count, _ = run(board(fits=3))
    assert (count.lower_rules, count.upper_rules, count.safe_rules, count.memory_mb) == (0, 10, None, None)
    assert count.explanation == "No count holds the rate: even with 10 it ran out of memory."


def test_other_failures_are_never_a_count():
    count, _ = run(lambda probe: RuleTrial(probe.rules, probe.seconds, None))
    assert (count.bounds, count.limit, count.settled) == ((None, None, None), None, False)
    assert "3 of 3 trials failed" in count.explanation


def test_the_count_to_plan_on_stays_inside_the_bounds():
    count, _ = run(board(fast_enough=7000), replace(SEARCH, repeats=True))
    assert 5000 < count.safe_rules <= count.lower_rules <= 7000
