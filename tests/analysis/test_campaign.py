"""What the planner advises on small devices whose truth is known."""

from math import exp

import numpy as np
import pytest
from planning import KNOB, LOAD, SWITCH, drive, noisy, position, study

from factorbench.analysis.optimiser import campaign
from factorbench.analysis.study import Limit
from factorbench.errors import FactorbenchError

BASELINE = {"a": 64, "b": "off", "c": 64}


def falling(levels):
    return 100 - 40 * position(levels["a"])


@pytest.mark.parametrize(("goal", "sign"), [("minimize", -1), ("maximize", 1)])
def test_an_interior_best_is_found_and_other_factors_are_left_alone(goal, sign):
    def truth(levels):
        return sign * (30 * exp(-(((position(levels["a"]) - 0.6) / 0.2) ** 2)) - 10 * position(levels["b"]))

    verdict = campaign.run(study(KNOB, KNOB, SWITCH, goal=goal, max_trials=80), noisy(truth))
    assert sign * truth(verdict.best) > 29
    assert (verdict.best["b"], verdict.best["c"]) == (64, "off")
    assert verdict.gain == pytest.approx(30, abs=2)


def test_an_effect_that_begins_beyond_high_is_found():
    verdict = campaign.run(study(KNOB, KNOB, max_trials=80), noisy(lambda levels: 50 - 20 * (levels["a"] > 8000)))
    assert verdict.best["a"] > 8000


def test_a_best_below_the_baseline_is_found():
    nice = {"levels": (0, 5), "span": (-20, 19)}
    verdict = campaign.run(study(nice, max_trials=50), lambda levels: abs(levels["a"] + 8))
    assert verdict.best == {"a": -8}


def test_the_search_stops_at_the_bound_and_steps_back():
    def loss(levels):
        return max(0.0, 57 - levels["a"] / 100)

    verdict = campaign.run(study(KNOB, KNOB, SWITCH, bound=0, max_trials=200), loss)
    # The loss begins at 5700 and climbs steeply, so the advice keeps a margin from there.
    assert 5700 <= verdict.best["a"] < 2 * 5700
    assert (verdict.best["b"], verdict.best["c"]) == (64, "off")
    assert verdict.trials < 180


@pytest.mark.parametrize("seed", range(6))
def test_an_idle_factor_that_reached_the_bound_in_a_fraction_is_not_advised(seed):
    draw = np.random.default_rng(seed)

    def loss(levels):
        return 0 if levels["b"] != "off" else (35 if levels["a"] == 64 else 7) * draw.normal(1, 0.15)

    verdict = campaign.run(study(KNOB, SWITCH, SWITCH, bound=0, replicates=3, max_trials=36, seed=seed), loss)
    assert verdict.rounds[0].trials == 12
    assert verdict.gain_confirmed
    assert verdict.best["c"] == "off"


def test_a_baseline_at_the_bound_ends_the_run_after_screening():
    verdict = campaign.run(study(KNOB, SWITCH, bound=0), lambda levels: 0)
    assert (verdict.trials, verdict.candidate, verdict.gain, verdict.gain_interval) == (12, None, 0, (0, 0))


@pytest.mark.slow
def test_a_flat_device_is_rarely_said_to_gain():
    flat = [campaign.run(study(KNOB, SWITCH, max_trials=30, seed=s), noisy(lambda _: 50, seed=s)) for s in range(40)]
    assert sum(verdict.gain_confirmed for verdict in flat) <= 2


def test_repeats_on_one_set_up_do_not_narrow_the_interval():
    def interval(repeats):
        measure = noisy(falling)
        values = (value for _ in range(999) for value in [measure({"a": 64})] * repeats)
        planned = study(SWITCH, repeats=repeats)
        return campaign.run(planned, lambda levels: next(values) - 9 * (levels["a"] == "on")).gain_interval

    assert interval(5) == pytest.approx(interval(1))


def test_a_level_that_keeps_failing_is_unsafe_and_seldom_tried_again():
    measure = noisy(lambda levels: None if levels["a"] > 5000 else falling(levels))
    verdict, trials = drive(study(KNOB, KNOB, max_trials=100), measure, reason="out of memory")
    (unsafe,) = verdict.unsafe
    assert (unsafe.reach, unsafe.reason) == ({"a": "above"}, "out of memory")
    assert 3000 < verdict.best["a"] <= 5000 < unsafe.levels["a"]
    assert sum(trial.response is None for trial in trials if trial.round > 2) < 20


def test_a_combination_that_keeps_failing_does_not_condemn_its_parts():
    def truth(levels):
        return None if levels["a"] == levels["b"] == "on" else 50 - 20 * (levels["a"] == "on")

    verdict = campaign.run(study(SWITCH, SWITCH, SWITCH), noisy(truth))
    assert [unsafe.levels for unsafe in verdict.unsafe] == [{"a": "on", "b": "on"}]
    assert verdict.best == {"a": "on", "b": "off", "c": "off"}


def test_a_level_that_fails_most_of_the_time_is_not_advised():
    rng = np.random.default_rng(0)
    measure = noisy(lambda levels: 50 if levels["a"] == "off" else None if rng.random() < 0.6 else 20)
    assert campaign.run(study(SWITCH), measure).best == {"a": "off"}


def test_an_excluded_combination_is_never_run_at_any_moved_level():
    measure = noisy(lambda levels: falling(levels) - 10 * (levels["b"] == "on"))
    verdict, trials = drive(study(KNOB, SWITCH, exclude=({"a": 256, "b": "on"},), max_trials=60), measure)
    assert {trial.code for trial in trials} == {"N", "A", "B"}
    assert verdict.best["a"] > 30000


def test_only_chosen_treatments_are_run_until_the_baseline_joins_the_confirmation():
    measure = noisy(lambda levels: falling(levels) - 10 * (levels["b"] == "on") - 30 * (levels["c"] == "on"))
    verdict, trials = drive(study(KNOB, SWITCH, SWITCH, treatments=("A", "AB"), max_trials=60), measure)
    assert {trial.code for trial in trials if trial.round < trials[-1].round} == {"A", "AB"}
    assert (verdict.best["b"], verdict.best["c"], verdict.gain_confirmed) == ("on", "off", True)


def test_one_round_moves_no_level_but_confirms():
    verdict = campaign.run(study(KNOB, SWITCH, max_rounds=1), noisy(falling))
    assert [entry.phase for entry in verdict.rounds] == ["screen", "confirm"]
    assert verdict.best == {"a": 256, "b": "off"}


def test_a_gain_under_min_gain_is_reported_but_not_advised():
    verdict = campaign.run(study(KNOB, max_rounds=1, min_gain=12), noisy(falling))
    assert verdict.gain_interval[0] > 0
    assert (verdict.gain_confirmed, verdict.best, verdict.score) == (False, {"a": 64}, verdict.baseline)
    assert "min_gain" in verdict.warnings[0]


def test_the_advice_keeps_a_limit():
    speed, heat = noisy(falling), noisy(lambda levels: 50 + 50 * position(levels["a"]), 0.5, seed=1)
    planned = study(KNOB, SWITCH, max_trials=80, limits=(Limit("heat", max=80),))
    verdict = campaign.run(planned, lambda levels: {"y": speed(levels), "heat": heat(levels)})
    assert 0.5 < position(verdict.best["a"]) < 0.6


@pytest.mark.parametrize(("late", "warning"), [({"heat": 90}, "heat reached 90"), ({}, "no trial reported heat")])
def test_a_limit_must_also_hold_in_the_confirmation(late, warning):
    calls, speed = iter(range(99)), noisy(falling)
    planned = study(KNOB, max_rounds=1, limits=(Limit("heat", max=80),))
    verdict = campaign.run(planned, lambda levels: {"y": speed(levels)} | ({"heat": 60} if next(calls) < 6 else late))
    assert (verdict.candidate, verdict.gain_confirmed) == ({"a": 256}, False)
    assert warning in verdict.warnings[-1]


def test_each_condition_gets_a_verdict_of_its_own_at_a_shared_alpha():
    measure = noisy(lambda levels: levels["b"] + (levels["a"] == "on") * (10 if levels["b"] < 400 else -10))
    verdict = campaign.run(study(SWITCH, LOAD), measure)
    assert [(each.condition["b"], each.best["a"]) for each in verdict.conditions] == [
        (100, "off"),
        (200, "off"),
        (400, "on"),
    ]
    assert (verdict.condition, verdict.best) == ({"b": 100}, {"a": "off"})
    assert verdict.conditions[2].confidence == pytest.approx(1 - 0.05 / 3)
    assert verdict.trials == sum(each.trials for each in verdict.conditions)


@pytest.mark.parametrize(("result", "message"), [("12 ms", "measure: it returned '12 ms'"), ({"z": 1}, "response: ")])
def test_a_measure_that_returns_no_response_is_told_so(result, message):
    with pytest.raises(FactorbenchError, match=message):
        campaign.run(study(SWITCH), lambda levels: result)


@pytest.mark.parametrize("fall", [100, None], ids=["drops", "crashes"])
def test_the_advice_keeps_clear_of_an_edge_that_moves(fall):
    rng = np.random.default_rng(0)
    measure = noisy(lambda levels: fall if position(levels["a"]) > rng.normal(0.6, 0.02) else falling(levels))
    assert 0.45 < position(campaign.run(study(KNOB, SWITCH, max_trials=80), measure).best["a"]) < 0.6 - 2 * 0.02


def test_a_ridge_is_followed():
    def truth(levels):
        a, b = position(levels["a"]), position(levels["b"])
        return 100 - 30 * (a + b) * exp(-(((a - b) / 0.25) ** 2))

    assert truth(campaign.run(study(KNOB, KNOB, max_trials=60), noisy(truth)).best) < 44


@pytest.mark.parametrize(("plateau", "levels"), [(10**9, [1024, 6912, 65536]), (900, [1024, 6912])])
def test_edgebenchs_rule_multiplies_what_survives_until_no_mean_beats_the_best(plateau, levels):
    def truth(levels):
        return 100 - 40 * position(min(levels["a"], plateau)) + 5 * (levels["a"] > 5 * plateau)

    planned = study(KNOB, KNOB, replicates=5, optimiser="best_mean")
    verdict, trials = drive(planned, noisy(truth, 0.2))
    moved = [trial.levels for trial in trials if 1 < trial.round < trials[-1].round]
    assert moved == [{"a": level, "b": 64} for level in levels for _ in range(5)]
    assert (verdict.outcome, verdict.best["a"]) == ("gain", 1024 if plateau == 900 else 65536)


def test_a_wild_first_baseline_is_measured_again_and_seldom_brings_an_idle_factor():
    def advice(seed):
        wild = iter([15])
        measure = noisy(lambda at: 50 - 3 * (at["b"] == "on") + (next(wild, 0) if at == BASELINE else 0), seed=seed)
        return campaign.run(study(KNOB, SWITCH, KNOB, max_trials=56), measure).best

    assert [advice(seed) for seed in range(4)].count(BASELINE | {"b": "on"}) >= 3
