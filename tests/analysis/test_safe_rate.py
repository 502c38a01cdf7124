"""The rate to plan on, for devices whose limit moves from trial to trial."""

import math
import random
from statistics import NormalDist, fmean, median

import pytest

from factorbench.analysis.rate_search import Outcome, Probe, Search, next_probe

SEARCH = Search(100, 200_000, 0, 5, 2, 20, repeats=True)
MEDIAN_PPS = 40_000


def searched(spread, seed, search=SEARCH, usual=MEDIAN_PPS):
    chance, outcomes = random.Random(seed), []
    while isinstance(step := next_probe(search, outcomes), Probe):
        # A long trial meets the worst of several short ones' moments.
        moments = range(round(step.seconds / search.seconds))
        limit = min(usual * math.exp(chance.gauss(0, spread)) for _ in moments)
        processed = min(limit, step.pps)
        outcomes.append(Outcome(step.pps, step.seconds, 100 * (1 - processed / step.pps), step.pps, processed, 0))
    assert step.trials == len(outcomes) <= search.max_trials
    return step


@pytest.mark.parametrize("spread", [0.02, 0.08])
def test_fresh_trials_hold_it_and_it_gives_little_away(spread):
    rates = [searched(spread, seed).safe_pps for seed in range(8)]
    assert fmean(1 - NormalDist(math.log(MEDIAN_PPS), spread).cdf(math.log(pps)) for pps in rates) >= 0.95
    assert median(rates) >= 0.75 * MEDIAN_PPS


def test_it_holds_although_the_limit_wanders_after_the_search():
    spread, levels = 0.05, [NormalDist().inv_cdf((place + 0.5) / 12) for place in range(12)]
    rates = [
        searched(spread, seed, usual=MEDIAN_PPS * math.exp(spread * at)).safe_pps for seed, at in enumerate(levels)
    ]
    later = NormalDist(math.log(MEDIAN_PPS), math.sqrt(2) * spread)
    assert fmean(1 - later.cdf(math.log(pps)) for pps in rates) >= 0.95


def test_a_steady_device_is_given_a_smaller_margin():
    assert searched(0.001, 1).safe_pps > 0.85 * MEDIAN_PPS > 0.8 * MEDIAN_PPS > searched(0.1, 1).safe_pps


def test_a_device_that_holds_the_line_is_safe_at_it():
    rate = searched(0.02, 1, Search(100, 10_000, 0, 5, 2, 20, repeats=True))
    assert (rate.limit, rate.safe_pps) == ("line", 10_000)
    assert rate.trials <= 8


def test_no_rate_held_is_no_safe_rate():
    assert searched(0.02, 1, Search(100_000, 200_000, 0, 5, 2, 20, repeats=True)).safe_pps is None
