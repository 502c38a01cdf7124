"""The sequential confirmation: its intervals, its error rate under repeated looks, and when it stops."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from planning import SWITCH, study
from scipy import stats

from factorbench.analysis.optimiser.confirmation import LOOKS, Confirmation, last_share
from factorbench.analysis.study import Trial

OFF, ON = {"a": "off"}, {"a": "on"}


def confirmation(baseline, candidate, earlier=(), **settings):
    """Pairs in turn, each side going first in every other one. `earlier` are the candidate's in the search."""
    numbers = count(1)
    trials = [Trial(next(numbers), 1, 1, "A", ON, value) for value in earlier]
    for pair, values in enumerate(zip(baseline, candidate, strict=True)):
        for levels, value in list(zip((OFF, ON), values, strict=True))[:: -1 if pair % 2 else 1]:
            trials.append(Trial(next(numbers), 2, pair + 1, "", levels, float(value)))
    return Confirmation(study(SWITCH, **settings), OFF, ON, trials, 2)


def sequential(baseline, candidate, **keys):
    """Looks as the planner does, until it is settled or the values run out."""
    pairs = min(LOOKS)
    while True:
        seen = confirmation(baseline[:pairs], candidate[:pairs], **keys)
        wanted = seen.pairs_wanted()
        if wanted == pairs or pairs >= len(baseline):
            return seen.result()
        pairs = wanted or len(baseline)


def test_many_pairs_give_the_paired_interval_and_few_give_welchs():
    baseline, candidate = np.random.default_rng(0).normal([[50], [45]], 1, (2, 12))
    paired = stats.ttest_rel(baseline, candidate).confidence_interval(1 - 0.1 * last_share(12))
    assert confirmation(baseline, candidate, alpha=0.1).result().interval == pytest.approx(paired)
    assert confirmation(candidate, baseline, alpha=0.1, goal="maximize").result().interval == pytest.approx(paired)
    welch = stats.ttest_ind(baseline[:3], candidate[:3], equal_var=False).confidence_interval()
    assert confirmation(baseline[:3], candidate[:3]).result().interval == pytest.approx(welch)


@pytest.mark.slow
@pytest.mark.parametrize(("gain", "drift", "outliers"), [(0, 0.3, 0.05), (1.5, 0, 0), (5, 0.3, 0.05)])
def test_repeated_looks_keep_the_error_rate_and_the_interval(gain, drift, outliers):
    rng = np.random.default_rng(1)
    intervals = []
    for _ in range(250):
        values = rng.normal([[50], [50 - gain]], 1, (2, 20)) + drift * np.arange(20)
        intervals.append(sequential(*values + 20 * (rng.random((2, 20)) < outliers)).interval)
    low, high = np.transpose(intervals)
    assert np.mean((low <= gain) & (high >= gain)) >= 0.94
    assert np.mean(low > 0) > 0.9 if gain else np.mean(low > 0) <= 0.025


def test_a_clear_gain_or_harm_takes_four_pairs_and_a_doubtful_one_all():
    noise = np.random.default_rng(2).normal(50, 1, (2, 20))
    assert [sequential(noise[0], noise[1] - gain).pairs for gain in (10, -10, 0)] == [4, 4, 20]


def test_a_bad_set_up_in_the_search_keeps_the_confirmation_going():
    noise = np.random.default_rng(2).normal(50, 1, (2, 20))
    assert sequential(noise[0], noise[1] - 10, earlier=[40, 50, 41]).pairs == 10


def test_bad_set_ups_count_in_the_gain_and_its_interval():
    baseline, candidate = [55.2, 52.0, 54.7, 55.8, 53.4, 53.9, 54.1], [0, 43.7, 0, 51.6, 0, 0.1, 0.2]
    comparison = confirmation(baseline, candidate).result()
    assert [each.response for each in comparison.wild] == [43.7, 51.6]
    assert comparison.gain == pytest.approx(np.mean(baseline) - np.mean(candidate))
    expected = stats.ttest_ind(baseline, candidate, equal_var=False).confidence_interval(1 - 0.05 * last_share(7))
    assert comparison.interval == pytest.approx(expected)


@pytest.mark.parametrize(("wild", "confirmed"), [(80, True), (200, False)])
def test_one_wild_set_up_hides_no_gain_unless_it_outweighs_it(wild, confirmed):
    baseline, candidate = np.random.default_rng(0).normal([[50], [45]], 1, (2, 12))
    candidate[5] = wild
    comparison = confirmation(baseline, candidate).result()
    assert comparison.gain == pytest.approx(baseline.mean() - candidate.mean())
    assert comparison.interval[0] < comparison.gain < comparison.interval[1]
    assert (comparison.interval[0] > 0) == confirmed


def test_rounding_is_not_a_gain():
    assert confirmation([0.1 + 0.2] * 6, [0.3] * 6).result().interval[0] < 0


def test_one_pair_gives_no_estimate():
    assert confirmation([2.0], [1.0]).result() is None


def test_a_pool_is_judged_on_the_differences_within_each_board():
    baseline, candidate = np.random.default_rng(0).normal([[50], [45]], 1, (2, 9))
    alone = confirmation(baseline, candidate, boards=4)
    boards = [(trial, (trial.block - 1) % 4) for trial in alone.trials]
    trials = [replace(trial, response=trial.response + 30 * board, sensor=f"pi{board}") for trial, board in boards]
    # The last pair lacks a side, so it could only add its board's offset.
    comparison = replace(alone, trials=[*trials[:-1], replace(trials[-1], response=None)]).result()
    expected = stats.ttest_rel(baseline[:8], candidate[:8]).confidence_interval(1 - 0.05 * 0.8)
    assert comparison.interval == pytest.approx(tuple(expected))
    assert comparison.baseline == pytest.approx(baseline[:8].mean() + 45)
    assert not comparison.wild
