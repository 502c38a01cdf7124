"""What the search makes of settings that fail."""

from collections import Counter
from math import log2

import numpy as np
import pytest
from planning import KNOB, SWITCH, drive, noisy, position, study

from factorbench.analysis.optimiser import campaign, least_change, safety
from factorbench.analysis.optimiser.estimates import Estimates
from factorbench.analysis.recorded import trials_of
from factorbench.analysis.study import Trial

MEMORY = 6000


def buffers(levels):
    """Three buffers help alike and share a memory, so the best is a third of it for each."""
    return None if sum(levels.values()) > MEMORY else 100 + 100 * sum(map(position, levels.values()))


def share_of_the_best(levels):
    return sum(map(position, levels.values())) / (3 * position(MEMORY / 3))


@pytest.mark.parametrize("seed", range(2))
def test_a_shared_memory_is_nearly_filled_and_no_working_level_is_condemned(seed):
    planned = study(KNOB, KNOB, KNOB, goal="maximize", max_trials=60, seed=seed)
    verdict, trials = drive(planned, noisy(buffers, 3, seed))
    assert verdict.outcome == "gain"
    assert buffers(verdict.best) is not None
    assert share_of_the_best(verdict.best) > 0.85
    failed = Counter(tuple(trial.levels.values()) for trial in trials if trial.response is None)
    assert failed.total() < 24
    assert failed.total() - len(failed) <= 2
    assert not any(safety.covers(each, t.levels) for each in verdict.unsafe for t in trials if t.response is not None)


def test_failures_that_take_the_sensor_down_are_approached_from_the_safe_side():
    def later_failures(seed, **recorded):
        planned = study(KNOB, KNOB, KNOB, goal="maximize", max_trials=60, seed=seed)
        verdict, trials = drive(planned, noisy(buffers, 3, seed), **recorded)
        assert share_of_the_best(verdict.best) > 0.75
        return sum(trial.response is None for trial in trials if trial.round > 2)

    assert sum(later_failures(seed, lost_sensor=True) for seed in (0, 1)) < 0.6 * sum(map(later_failures, (0, 1)))


def test_a_change_that_only_keeps_another_from_failing_is_not_taken_for_idle():
    def measure(levels):
        a, b = map(position, levels.values())
        return None if a > b + 0.15 else 100 + 100 * a

    planned = study(KNOB, KNOB, goal="maximize", max_trials=50)
    verdict, trials = drive(planned, noisy(measure))
    assert position(verdict.best["a"]) > 0.9
    estimates = Estimates.of(planned, {}, trials, effective="")
    assert measure(estimates.space.levels(least_change.incumbent(estimates))) is not None


def test_a_lost_sensor_is_read_from_the_table(tmp_path):
    row = {"setup": "1", "round": "1", "block": "1", "code": "N", "status": "failed", "reason": "", "planned": "{}"}
    trials = trials_of([row | {"fault": fault} for fault in ("sensor", "workload")], "y", [], tmp_path)
    assert [trial.lost_sensor for trial in trials] == [True, False]


@pytest.mark.parametrize("unit", [4096, 33_333])
def test_a_level_that_always_worked_is_kept_where_those_around_it_fail(unit):
    block = {"levels": (8 * unit, 16 * unit), "span": (8 * unit, 250 * unit + 1)}
    measure = noisy(lambda levels: None if levels["a"] % (8 * unit) else 100 - 5 * log2(levels["a"]), 0.1)
    verdict = campaign.run(study(block, max_trials=60), measure)
    assert verdict.outcome == "gain"
    assert verdict.best["a"] % (8 * unit) == 0


def test_better_levels_beyond_a_band_of_failures_are_found():
    measure = noisy(lambda levels: None if 0.35 < position(levels["a"]) < 0.7 else 100 - 40 * position(levels["a"]))
    verdict = campaign.run(study(KNOB, KNOB, max_trials=60), measure)
    assert position(verdict.best["a"]) > 0.9
    assert not any(safety.covers(each, verdict.best) for each in verdict.unsafe)


@pytest.mark.parametrize("seed", range(3))
def test_failures_that_strike_anywhere_are_blamed_on_no_level(seed):
    rng = np.random.default_rng(seed)
    measure = noisy(lambda levels: None if rng.random() < 0.15 else 100 - 40 * position(levels["a"]))
    verdict = campaign.run(study(KNOB, KNOB, SWITCH, max_trials=70, seed=seed), measure)
    assert (verdict.outcome, verdict.unsafe) == ("gain", ())
    assert position(verdict.best["a"]) > 0.85


@pytest.mark.parametrize("keys", [{"max_trials": 60}, {"max_rounds": 1, "replicates": 1}])
def test_one_treatment_far_better_than_all_around_it_is_never_lost(keys):
    spike = {"a": 256, "b": 256, "c": "on"}
    measure = noisy(lambda levels: 1500 if levels == spike else 100, 4)
    verdict = campaign.run(study(KNOB, KNOB, SWITCH, goal="maximize", **keys), measure)
    assert (verdict.outcome, verdict.best) == ("gain", spike)


def test_no_gain_is_not_said_beside_a_treatment_that_did_clearly_better():
    """The candidate that another version chose is refuted, and no trials are left for the better one."""
    measure = noisy(lambda levels: 10 if levels["a"] == "on" and levels["b"] == "off" else 50, 0.1)
    screening = [("off", "off", "N"), ("on", "off", "A"), ("off", "on", "B"), ("on", "on", "AB")] * 2
    made = [(1, *row) for row in screening] + [(2, *row) for row in screening[::2] * 2]
    trials = [
        Trial(setup, number, 1, code, {"a": a, "b": b}, measure({"a": a, "b": b}))
        for setup, (number, a, b, code) in enumerate(made, 1)
    ]
    verdict, _ = drive(study(SWITCH, SWITCH, replicates=2, max_trials=16), measure, begun=trials)
    assert (verdict.candidate, verdict.outcome) == ({"a": "off", "b": "on"}, "inconclusive")
