"""A factor with a step is moved only to its multiples."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import drive, noisy, study

from factorbench.analysis.design.space import Axis
from factorbench.analysis.study import Factor


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([1, 3, 4096, 0.1, 0.25]), st.integers(-50, 50), st.integers(3, 10**6))
def test_every_level_but_the_baseline_is_a_multiple_within_the_range(step, low, width):
    levels = (low * step + step / 2, round((low + 2) * step, 6))
    factor = Factor("a", "A", levels, (levels[0], (low + width) * step + step / 3), step=step)
    moved = [level for level in Axis.of(factor, movable=True).levels if level != levels[0]]
    assert all(Fraction(str(level)) % Fraction(str(step)) == 0 for level in moved)
    assert factor.span[0] <= min(moved) and factor.span[1] - step < max(moved) <= factor.span[1]


@pytest.mark.parametrize("optimiser", ["model", "best_mean"])
def test_no_trial_is_made_between_two_steps(optimiser):
    block = {"levels": (3000, 6000), "span": (3000, 100_000), "step": 3000}
    planned = study(block, max_trials=50, optimiser=optimiser)
    verdict, trials = drive(planned, noisy(lambda levels: 100 - levels["a"] ** 0.3, 0.1))
    assert all(trial.levels["a"] % 3000 == 0 for trial in trials)
    assert verdict.best == {"a": 99_000}


def test_sizes_that_look_binary_stay_aligned_with_no_step():
    levels = Axis.of(Factor("a", "A", (32768, 65536), (32768, 2**20)), movable=True).levels
    assert {2**17, 2**18, 2**19} < set(levels)
    assert all(level % 2048 == 0 for level in levels)
