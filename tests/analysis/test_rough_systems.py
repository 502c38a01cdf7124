"""The search on systems that no smooth curve describes."""

from math import log2

import numpy as np
import pytest
from planning import KNOB, drive, noisy, position, study

from factorbench.analysis.design.space import Axis
from factorbench.analysis.optimiser import campaign
from factorbench.analysis.optimiser.best_means import BestMeans
from factorbench.analysis.optimiser.estimates import Estimates
from factorbench.analysis.study import Factor, Trial


def tried_early(levels, span, step=None):
    axis = Axis.of(Factor("a", "A", levels, span, step=step), movable=True)
    return [level for level, is_round in zip(axis.levels, axis.is_round, strict=True) if is_round], list(axis.levels)


@pytest.mark.parametrize(
    ("levels", "span", "step", "early"),
    [
        ((256, 512), (256, 4096), None, [256, 512, 1024, 2048, 4096]),
        ((1000, 3000), (1000, 8192), None, [1000, 1024, 2048, 3000, 4096, 8192]),
        ((1, 2), (0, 16), None, [0, 1, 2, 3, 4, 8, 16]),
        ((96, 192), (96, 1024), 96, [96, 192, 288, 480, 960]),
    ],
)
def test_listed_levels_and_doublings_come_first_where_max_is_a_power_of_two(levels, span, step, early):
    first, every = tried_early(levels, span, step)
    assert first == early
    assert len(every) > len(first)


@pytest.mark.parametrize(("levels", "span"), [((100, 200), (100, 5000)), ((0.5, 1.0), (0.0, 8.0)), ((0, 2), (-8, 8))])
def test_other_ranges_have_no_favourites(levels, span):
    first, every = tried_early(levels, span)
    assert first == every


@pytest.mark.parametrize("seed", range(3))
def test_a_program_that_is_fast_only_at_powers_of_two_gets_them(seed):
    def speed(levels):
        peak = 200 - 150 * abs(position(levels["a"]) - 0.6) - 150 * abs(position(levels["b"]) - 0.3)
        return peak - 40 * sum(not log2(level).is_integer() for level in levels.values())

    verdict = campaign.run(study(KNOB, KNOB, goal="maximize", max_trials=50, seed=seed), noisy(speed, 2, seed))
    assert verdict.best == {"a": 4096, "b": 512}


@pytest.mark.parametrize("seed", range(4))
def test_every_advised_level_gave_a_result_before_the_confirmation(seed):
    hill = noisy(lambda levels: 100 + 60 * sum((position(level) - 0.55) ** 2 for level in levels.values()), 1, seed)
    decimal = {"levels": (64, 200), "span": (64, 60_000)}
    verdict, trials = drive(study(decimal, decimal, max_trials=30, seed=seed), hill)
    assert verdict.outcome == "gain"
    for name, level in verdict.best.items():
        assert level in {trial.levels[name] for trial in trials if trial.round < trials[-1].round}


@pytest.mark.parametrize("seed", [10, 12, 16, 19])
def test_a_gain_that_any_change_of_one_factor_brings_is_kept_however_few_set_ups_lack_it(seed):
    measure = noisy(lambda levels: 60 if levels["a"] == 64 else 30, 2, seed)
    verdict = campaign.run(study(*[KNOB] * 5, max_trials=60, seed=seed), measure)
    assert verdict.outcome == "gain"
    assert verdict.gain == pytest.approx(30, abs=4)


def best_means(rows):
    """From (a, b, response)."""
    trials = [Trial(setup, 2, 1, "AB", {"a": a, "b": b}, y) for setup, (a, b, y) in enumerate(rows, 1)]
    return BestMeans.of(Estimates.of(study(KNOB, KNOB, goal="maximize"), {}, trials, effective=""))


def test_one_far_better_result_is_a_fluke_until_a_second_agrees():
    rng, levels = np.random.default_rng(0), [64, 256, 1024, 4096, 16384]
    usual = [(a, b, 100 + 20 * position(a) + rng.normal()) for a in levels for b in levels]
    once, twice = (best_means(usual + [(512, 512, 300 + each) for each in range(count)]) for count in (1, 2))
    spike = once.estimates.space.point({"a": 512, "b": 512})
    assert once.may_be_a_fluke(spike)
    assert (once.champion != spike).any()
    assert (twice.champion == spike).all()
