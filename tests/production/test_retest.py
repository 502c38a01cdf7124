"""The error rates of verify's test, on simulated set-ups."""

import random
from collections import Counter

import pytest

from factorbench.analysis.retest import Retest
from factorbench.analysis.study import Limit, Study, Trial

THROUGHPUT = Study((), "mb_per_s", "maximize")
LOSS = Study((), "sustained_loss_pct", "minimize")


def answer(retest, measure, **more):
    trials = []
    while batch := retest.next_step(trials):
        trials += [Trial(s.number, s.round, s.block, s.code, {}, measure(), **more) for s in batch.setups]
    assert 5 * len(trials) < retest.run_trials
    return retest.finding(trials).answer


def answers(then, now, study=THROUGHPUT, old_setups=4, **options):
    """Of 400 runs, each verified once. `then` and `now` are a mean and a deviation."""
    noise = random.Random(1)
    references = [tuple(max(0, noise.gauss(*then)) for _ in range(old_setups)) for _ in range(400)]
    return Counter(answer(Retest(study, r, 48, **options), lambda: max(0, noise.gauss(*now))) for r in references)


@pytest.mark.parametrize(("study", "device"), [(THROUGHPUT, (100, 7)), (LOSS, (30, 4)), (LOSS, (0, 0)), (LOSS, (0, 1))])
def test_an_unchanged_device_holds_19_times_in_20(study, device):
    assert answers(device, device, study)["holds"] >= 380


def test_noise_gives_no_alarm_and_no_pass_that_it_cannot_vouch_for():
    found = answers((100, 40), (100, 40))
    assert found["does not hold"] <= 6 and found["cannot tell"] > 200


@pytest.mark.parametrize(("then", "now", "old_setups"), [(5, 5, 4), (20, 20, 4), (2, 25, 28), (10, 10, 1)])
def test_a_device_at_the_larger_margin_seldom_passes(then, now, old_setups):
    assert answers((100, then), (70, now), old_setups=old_setups)["holds"] <= 28


@pytest.mark.parametrize(("study", "then", "now"), [(THROUGHPUT, (100, 7), (50, 4)), (LOSS, (0, 0), (40, 5))])
def test_half_the_capacity_is_caught(study, then, now):
    assert answers(then, now, study)["does not hold"] >= 396


def test_a_lost_alert_now_and_then_is_no_alarm():
    assert answers((0, 0), (0.1, 0.05), Study((), "alerts_lost_pct", "minimize")) == {"holds": 400}


def test_a_tolerance_is_both_margins():
    assert answers((100, 0.2), (95, 0.2), tolerance=2) == {"does not hold": 400}
    assert answers((100, 0.2), (80, 0.2), tolerance=25) == {"holds": 400}


def test_failed_trials_and_broken_limits_never_pass():
    retest = Retest(THROUGHPUT, (99, 100, 101), 48)
    assert answer(retest, lambda: None) == "does not hold"
    assert answer(retest, lambda: None, blameless=True) == "cannot tell"
    assert answer(retest, iter([None, None, *[100] * 7]).__next__) != "holds"
    limited = Retest(Study((), "mb_per_s", "maximize", limits=(Limit("temp_c", max=80),)), (99, 100, 101), 48)
    assert [answer(limited, lambda: 100, metrics={"temp_c": c}) for c in (70, 90)] == ["holds", "does not hold"]


def test_no_drops_hold_and_a_few_are_weighed_against_the_load():
    drops = Study((), "nic_drops_per_s", "minimize")
    assert answers((0, 0), (0, 0), drops) == {"holds": 400}
    assert answers((0, 0), (5, 5), drops, offered=100_000) == {"holds": 400}
    assert answers((0, 0), (5000, 50), drops, offered=100_000) == {"does not hold": 400}


def test_one_stall_passes_and_two_do_not():
    retest = Retest(LOSS, (0, 0, 0, 0), 48)
    assert answer(retest, iter([13, *[0] * 8]).__next__) == "holds"
    assert answer(retest, iter([13, 0, 0, 13, *[0] * 5]).__next__) == "cannot tell"
