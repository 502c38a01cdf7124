import json
from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.analysis.rate_search import Outcome, Probe, Search, next_probe

SEARCH = Search(min_pps=100, max_pps=1_000_000, loss_pct=0, width_pct=5, seconds=2, max_trials=20)


@dataclass(frozen=True)
class Device:
    """A queue with a fixed service rate."""

    pps: float
    buffer_s: float = 0.0
    generator_pps: float = float("inf")
    slowed_by_overload: bool = False
    shows_drain: bool = True

    def __call__(self, probe):
        offered = min(probe.pps, self.generator_pps)
        speed = self.pps * (min(1, self.pps / offered) ** 0.5 if self.slowed_by_overload else 1)
        excess = max(0, offered - speed) * probe.seconds
        backlog = min(excess, self.buffer_s * self.pps)
        lost_pps = (excess - backlog) / probe.seconds
        drain_s = backlog / speed if self.shows_drain else None
        return Outcome(probe.pps, probe.seconds, 100 * lost_pps / offered, offered, offered - lost_pps, drain_s)


def run(device, search=SEARCH, spoil=lambda number, outcome: outcome):
    outcomes = []
    while isinstance(step := next_probe(search, outcomes), Probe):
        outcomes.append(spoil(len(outcomes), device(step)))
    return step, outcomes


def losing(outcome, pct):
    return replace(outcome, loss_pct=max(pct, outcome.loss_pct), processed_pps=outcome.processed_pps * (1 - pct / 100))


def assert_brackets(rate, pps):
    assert (rate.limit, rate.validated) == ("device", True)
    assert rate.lower_pps <= pps * 1.0001
    assert pps * 0.9999 <= rate.upper_pps <= 1.05 * rate.lower_pps


@pytest.mark.parametrize("pps", [137, 2345, 81_274, 950_000])
def test_the_processed_rate_leads_to_the_answer_in_few_trials(pps):
    rate, outcomes = run(Device(pps))
    assert_brackets(rate, pps)
    assert rate.trials == len(outcomes) <= 6
    assert any(o.pps == rate.lower_pps and o.seconds >= 3 * SEARCH.seconds and not o.loss_pct for o in outcomes)
    assert json.loads(json.dumps(rate.to_json()))["lower_pps"] == rate.lower_pps


def test_it_halves_without_a_processed_rate():
    assert_brackets(run(Device(23_456), spoil=lambda _, o: replace(o, processed_pps=None))[0], 23_456)


def test_a_device_that_overload_slows_is_not_underrated():
    assert_brackets(run(Device(23_456, slowed_by_overload=True))[0], 23_456)


@pytest.mark.parametrize("pct", [0.01, 60])
@pytest.mark.parametrize("unlucky", range(6))
def test_one_unlucky_trial_does_not_move_the_answer(unlucky, pct):
    assert_brackets(run(Device(23_456), spoil=lambda n, o: losing(o, pct) if n == unlucky else o)[0], 23_456)


@pytest.mark.parametrize("lucky", range(5))
def test_one_lucky_short_trial_is_not_the_answer(lucky):
    def spoil(number, outcome):
        return replace(outcome, loss_pct=0) if number == lucky and outcome.seconds == SEARCH.seconds else outcome

    assert_brackets(run(Device(23_456), spoil=spoil)[0], 23_456)


def test_the_loss_allowance_raises_the_rate():
    assert_brackets(run(Device(9000), replace(SEARCH, loss_pct=10))[0], 10_000)


def test_a_buffer_that_swallows_every_trial_is_not_capacity():
    rate, outcomes = run(Device(5000, buffer_s=10_000))
    assert not any(outcome.loss_pct for outcome in outcomes)
    assert 4750 <= rate.lower_pps <= 5250
    assert "only its buffer kept up" in rate.explanation


def test_the_long_trial_finds_out_a_buffer_where_drain_is_unknown():
    rate, _ = run(Device(6000, buffer_s=1, shows_drain=False))
    assert_brackets(rate, 7000)  # Short trials alone would hold 9,000.


def test_the_line_as_limit():
    rate, _ = run(Device(2e6))
    assert (rate.lower_pps, rate.upper_pps, rate.limit, rate.validated, rate.trials) == (1e6, None, "line", True, 2)
    assert "at least" in rate.explanation


def test_the_generator_as_limit():
    rate, _ = run(Device(2e6, generator_pps=300_000))
    assert (rate.lower_pps, rate.upper_pps, rate.limit, rate.validated) == (300_000, None, "generator", True)
    assert "at least 300,000" in rate.explanation


def test_a_slow_generator_does_not_hide_a_slower_device():
    assert_brackets(run(Device(23_456, generator_pps=300_000))[0], 23_456)


def test_a_generator_that_stumbles_once_is_not_the_limit():
    assert run(Device(2e6), spoil=lambda n, o: o if n else replace(o, offered_pps=1000))[0].limit == "line"


def test_a_generator_that_tires_is_reported_by_its_long_trial():
    rate, _ = run(Device(2e6), spoil=lambda n, o: replace(o, offered_pps=600_000) if n else o)
    assert (rate.lower_pps, rate.limit, rate.validated) == (600_000, "generator", True)


def test_a_rate_that_was_not_quite_offered_is_not_claimed():
    assert run(Device(2e6, generator_pps=970_000))[0].lower_pps == 970_000


def test_not_even_the_lowest_rate():
    rate, _ = run(Device(50))
    assert (rate.lower_pps, rate.upper_pps) == (0, 100)


def test_a_failed_trial_is_made_again_and_three_in_a_row_end_the_search():
    def fail(outcome):
        return Outcome(outcome.pps, outcome.seconds, None, None, None, None)

    assert_brackets(run(Device(23_456), spoil=lambda n, o: o if n % 3 == 2 else fail(o))[0], 23_456)
    rate, _ = run(Device(23_456), spoil=lambda n, o: fail(o) if n else o)
    assert (rate.lower_pps, rate.trials) == (None, 4)


def test_running_out_of_trials_is_said_and_the_bound_still_validated():
    rate, _ = run(Device(23_456, slowed_by_overload=True), replace(SEARCH, max_trials=6))
    assert rate.validated
    assert "ran out" in rate.explanation


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.data(), st.integers(4, 30), st.floats(0.01, 90), st.floats(50, 1e6))
def test_whatever_the_trials_say_it_ends_in_bounds_that_they_support(data, max_trials, width_pct, max_pps):
    def erratic(probe):
        assert 0 < probe.pps <= max_pps
        offered = probe.pps * data.draw(st.sampled_from([1, 1, 1, 0.97, 0.5]))
        loss = data.draw(st.sampled_from([0, 0, 0.001, 50, 100, None]))
        drain_s = data.draw(st.sampled_from([None, 0, 0, 5]))
        return Outcome(probe.pps, probe.seconds, loss, offered, offered * (1 - (loss or 0) / 100), drain_s)

    rate, outcomes = run(erratic, replace(SEARCH, max_trials=max_trials, width_pct=width_pct, max_pps=max_pps))
    assert rate.trials == len(outcomes) <= max_trials
    if rate.lower_pps:
        support = [o for o in outcomes if o.offered_pps >= rate.lower_pps and o.loss_pct == 0 and not o.drain_s]
        assert any(o.seconds >= (6 if rate.validated else 2) for o in support)
        assert rate.lower_pps < rate.upper_pps if rate.limit == "device" else rate.upper_pps is None


def test_rates_are_also_given_in_bits():
    rate, _ = run(Device(2e6), spoil=lambda _, outcome: replace(outcome, frame_bytes=125))
    assert (rate.to_json()["safe_pps"], rate.to_json()["safe_mbps"]) == (1_000_000, 1000)
    assert "1,000,000 pps (1,000 Mbit/s)" in rate.explanation
    assert run(Device(2e6))[0].to_json()["safe_mbps"] is None
