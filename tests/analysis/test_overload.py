"""Finding a load that the baseline cannot hold."""

import pytest

from factorbench.analysis.overload import MOST_TRIALS, Found, next_load
from factorbench.analysis.rate_search import Outcome


def searched(capacity, generator=1e6, flooded=1.0, fails=False):
    """`flooded` is the share of its capacity that is left under three times as much."""
    outcomes = []
    while not isinstance(step := next_load(outcomes, 1e6, 1.5), Found):
        sent = min(step, generator)
        taken = min(sent, capacity * (flooded if sent > 3 * capacity else 1))
        outcomes.append(Outcome(step, 1, None if fails else 100 * (1 - taken / sent), sent))
    return step.load_pps, len(outcomes)


@pytest.mark.parametrize("capacity", [800, 20_000, 400_000])
def test_two_trials_find_it(capacity):
    assert searched(capacity) == (1.5 * capacity, 2)


def test_a_sensor_that_a_flood_slows_is_measured_again_near_the_load():
    assert searched(20_000, flooded=0.3)[0] == 30_000


def test_the_load_stays_within_the_generators_reach():
    assert searched(100_000, generator=140_000)[0] == searched(200_000, generator=140_000)[0] == 126_000


def test_failed_trials_give_no_load():
    assert searched(20_000, fails=True) == (None, MOST_TRIALS)
