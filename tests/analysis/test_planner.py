"""The planner's contract with the playbook: order, budget, retries and resuming."""

import json
import re
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import KNOB, LOAD, SWITCH, drive, noisy, position, study
from statsmodels.stats.power import TTestPower

from factorbench.analysis.optimiser import campaign, planner, preview
from factorbench.analysis.study import Trial
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError

FACTORS = [
    KNOB,
    SWITCH,
    LOAD,
    {"levels": (False, True)},
    {"levels": (4, 1, 8)},
    {"levels": (0, 1024), "span": (0, 32768)},
    {"levels": (1, 2), "span": (1, 3)},
    {"levels": (0, -5), "span": (-20, 19)},
    {"levels": (0.5, 0.25), "span": (0.0, 1.0)},
    {"levels": (-0.001, -0.002), "span": (-1.0, -0.001)},
    {"levels": (10, 100, 1000), "span": (1, 10**12)},
]
RESPONSES = {
    "constant": lambda value, rng: 0.0,
    "exact": lambda value, rng: value,
    "negative": lambda value, rng: -1e9 * (value + rng.normal(0, 0.1) + 5),
    "floor": lambda value, rng: max(0.0, value - 0.5 + rng.normal(0, 0.1)),
    "heavy": lambda value, rng: 1e-9 * (value + rng.standard_cauchy() ** 3),
    "flaky": lambda value, rng: None if rng.random() < 0.4 else value + rng.normal(0, 0.1),
    "crashing": lambda value, rng: None if value > 0.5 else value,
}
STUDIES = st.builds(
    lambda factors, **keys: study(*factors, **keys),
    st.lists(st.sampled_from(FACTORS), min_size=1, max_size=4),
    goal=st.sampled_from(["minimize", "maximize"]),
    bound=st.sampled_from([None, 0.0]),
    replicates=st.sampled_from([None, 1, 2]),
    repeats=st.sampled_from([1, 1, 2]),
    max_rounds=st.sampled_from([None, 1, 2]),
    max_trials=st.integers(1, 90),
    seed=st.integers(-5, 5),
    optimiser=st.sampled_from(["model", "model", "best_mean"]),
)


def device(kind):
    rng = np.random.default_rng(0)
    return lambda levels: RESPONSES[kind](zlib.crc32(repr(levels["a"]).encode()) / 2**32, rng)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60)
@given(STUDIES, st.sampled_from(sorted(RESPONSES)))
def test_any_study_ends_within_its_limits_or_is_told_the_budget_it_needs(planned, kind):
    try:
        planner.check(planned)
    except FactorbenchError as error:
        planned = replace(planned, max_trials=int(re.search(r"raise it to (\d+)", str(error))[1]))
    verdict, trials = drive(planned, device(kind))

    assert verdict.trials == len(trials) <= planned.max_trials
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json(), allow_nan=False))) == verdict
    assert verdict.best == (verdict.candidate if verdict.gain_confirmed else verdict.baseline_levels)
    assert list(verdict.best) == [factor.name for factor in planned.factors if not factor.condition]
    assert sum(entry.phase != "confirm" for entry in verdict.rounds) <= (planned.max_rounds or 99)
    for factor in planned.factors:
        for level in {trial.levels[factor.name] for trial in trials}:
            assert type(level) is type(factor.levels[0])
            moved = factor.span and planned.max_rounds != 1 and factor.span[0] <= level <= factor.span[1]
            assert moved or level in factor.levels
    assert "Estimated time" in preview.describe(planned, 1, 1, 1.0)


def flaky_knobs():
    rng = np.random.default_rng(3)
    return noisy(lambda levels: None if rng.random() < 0.2 else 50 - 20 * position(levels["a"]))


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_run_killed_after_every_trial_makes_the_same_trials(repeats):
    planned = study(KNOB, SWITCH, max_trials=44 * repeats, repeats=repeats)
    whole = drive(planned, flaky_knobs())
    assert drive(planned, flaky_knobs(), per_call=1) == whole
    assert any(trial.response is None for trial in whole[1])


def test_a_level_that_always_fails_is_retried_once_whether_or_not_the_run_is_killed():
    def truth(levels):
        return None if levels["a"] == "on" else 50

    planned = study(SWITCH, SWITCH, replicates=4)
    verdict, trials = drive(planned, truth)
    assert [(unsafe.levels, unsafe.failures) for unsafe in verdict.unsafe] == [({"a": "on"}, 16)]
    assert drive(planned, truth, per_call=1) == (verdict, trials)


def test_a_campaign_is_the_playbook_loop():
    planned = study(KNOB, SWITCH, max_trials=60)
    verdict, _ = drive(planned, flaky_knobs(), reason="measure returned None")
    assert campaign.run(planned, flaky_knobs()) == verdict


def test_each_replicate_is_a_block_in_its_own_seeded_order():
    def blocks(seed):
        setups = planner.next_step(study(SWITCH, SWITCH, SWITCH, replicates=3, seed=seed), []).setups
        assert [setup.number for setup in setups] == list(range(1, 25))
        return [tuple(setup.code for setup in setups if setup.block == block) for block in (1, 2, 3)]

    assert all(sorted(block) == ["A", "AB", "ABC", "AC", "B", "BC", "C", "N"] for block in blocks(1))
    assert len({*blocks(1), *blocks(2)}) == 6


def test_missing_repeats_come_before_retries_whatever_block_was_recorded():
    planned = study(SWITCH, replicates=2, repeats=2)
    first, second, *_ = planner.next_step(planned, []).setups
    made = [(first, 1.0), (first, None), (second, 1.0)]
    trials = [Trial(setup.number, 1, 7, setup.code, setup.levels, response) for setup, response in made]
    batch = planner.next_step(planned, trials)
    assert [(setup.number, setup.trials) for setup in batch.setups] == [(2, 1), (3, 2), (4, 2), (1, 1)]


def test_a_clear_gain_is_confirmed_on_four_balanced_pairs_and_the_search_gets_the_rest():
    verdict, trials = drive(study(KNOB, KNOB, max_trials=48), noisy(lambda levels: 50 - 20 * position(levels["a"])))
    assert [entry.phase for entry in verdict.rounds] == ["screen", *["move"] * (len(verdict.rounds) - 2), "confirm"]
    assert len(trials) >= 47
    assert verdict.rounds[0].incumbent == {"a": 256, "b": 64}
    assert "a (A) lowers y by" in verdict.rounds[0].explanation
    fresh = [trial for trial in trials if trial.round == len(verdict.rounds)]
    assert Counter((one.code, other.code) for one, other in zip(fresh[::2], fresh[1::2], strict=True)) == {
        ("N", "A"): 2,
        ("A", "N"): 2,
    }
    assert verdict.baseline == pytest.approx(np.mean([trial.response for trial in fresh if trial.code == "N"]))
    assert verdict.baseline - verdict.score == pytest.approx(verdict.gain)


def test_retries_leave_the_confirmation_its_share():
    calls = iter(range(1000))
    measure = noisy(lambda levels: None if next(calls) in range(4, 36) else 50 - 20 * (levels["a"] == "on"))
    verdict, _ = drive(study(SWITCH, SWITCH, replicates=6, max_trials=48), measure)
    assert verdict.rounds[-1].phase == "confirm"
    assert verdict.rounds[0].trials == 40
    assert not verdict.unsafe


@pytest.mark.parametrize(("factors", "most"), [(2, 24), (10, 48)])
def test_a_run_in_which_every_trial_fails_ends_soon_and_says_so(factors, most):
    verdict = campaign.run(study(*[KNOB] * factors, replicates=3), lambda levels: float("nan"))
    assert verdict.trials <= most
    assert (verdict.baseline, verdict.score, verdict.candidate, verdict.unsafe) == (None, None, None, ())
    assert verdict.warnings[0].startswith(f"All {verdict.trials} trials failed")


def test_conditions_alone_are_one_round_with_no_candidate():
    verdict, _ = drive(study(LOAD), lambda levels: levels["a"] / 10)
    assert (verdict.sweep, verdict.candidate, verdict.trials, len(verdict.rounds)) == (True, None, 9, 1)
    assert [(each.condition["a"], each.score) for each in verdict.conditions] == [(100, 10), (200, 20), (400, 40)]


def test_thousands_of_trials_are_pooled_without_losing_the_answer():
    truth = noisy(lambda levels: 50 - 5 * (levels["a"] == "on") + (levels["b"] == "on"))
    verdict = campaign.run(study(SWITCH, SWITCH, replicates=500), truth)
    assert (verdict.best, verdict.trials) == ({"a": "on", "b": "off"}, 2008)


def test_the_preview_gives_design_aliases_time_and_power():
    text = preview.describe(study(*[KNOB] * 4, resolution=4, replicates=2, max_trials=120), 20, 40, 4.0)
    assert "2^(4-1), resolution IV" in text
    assert "AB = CD" in text
    assert "Estimated time: 2.0 hours" in text
    # The last look, after 24 pairs, has 60% of alpha left.
    detected = TTestPower().solve_power(nobs=24, alpha=0.03, power=0.8)
    assert re.search(rf"confirmation +{detected * 4 * 2**0.5:.2f}", text)


def recorded(treatments, number, first):
    """A round as some other planner may have laid it out."""
    measure = noisy(lambda levels: 50 - 20 * position(levels["a"]), seed=number)
    rows = [{"a": a, "b": b} for a, b in treatments]
    codes = [("A" * (row["a"] != 64) + "B" * (row["b"] != "off")) or "N" for row in rows]
    return [Trial(first + n, number, 1, codes[n], row, measure(row)) for n, row in enumerate(rows)]


FOREIGN = [
    *recorded([(256, "on"), (64, "off"), (64, "on"), (256, "off")] * 3, 1, 1),
    *recorded([(256, "off"), (9000, "on"), (64, "off"), (800, "off"), (65536, "on"), (30000, "off")], 2, 13),
    *recorded([(50000, "off"), (64, "off"), (64, "off"), (50000, "off")] * 3, 3, 19),
]


@pytest.mark.parametrize("made", [3, 11, 13, 17, 19, 20, 23, 29])
def test_a_run_that_another_planner_began_is_finished_within_its_budget(made):
    measure = noisy(lambda levels: 50 - 20 * position(levels["a"]))
    verdict, trials = drive(study(KNOB, SWITCH, max_trials=30), measure, begun=FOREIGN[:made])
    assert verdict.outcome == "gain"
    assert len(trials) == len({trial.setup for trial in trials}) <= 30
    fresh = Counter(trial.code for trial in trials if trial.round == trials[-1].round)
    assert len(fresh) == 2 and fresh["N"] == fresh.total() / 2
    if made >= 23:
        assert verdict.best == {"a": 50000, "b": "off"}
