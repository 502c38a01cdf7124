import json

import numpy as np
import pytest

from factorbench import FactorbenchError, tune

SIZE = {"name": "size", "low": 1, "high": 4}
IDLE = {"name": "idle", "low": "a", "high": "b"}
GOOD = {"response": {"metric": "speed", "goal": "maximize"}, "factors": [SIZE, IDLE], "max_trials": 40}


def device(seed=0):
    noise = np.random.default_rng(seed)
    return lambda levels: np.float32(10 * levels["size"] + noise.normal())


def test_finds_the_gain_and_leaves_the_rest():
    verdict = tune(GOOD, device(), seed=1)
    assert verdict.gain_confirmed and verdict.best == {"size": 4, "idle": "a"}
    assert verdict.gain == pytest.approx(30, abs=2) and verdict.trials <= 40


def test_the_seed_sets_the_order():
    def order(seed):
        seen, measure = [], device()
        tune(GOOD, lambda levels: seen.append(levels) or measure(levels), seed)
        return seen

    assert order(1) == order(1) != order(2)


def test_targets_need_no_workload_and_traffic_is_a_condition():
    factors = [SIZE | {"option": "buffer_kib"}, {"name": "rate", "traffic": "pps", "low": 10, "high": 20}]
    assert tune(GOOD | {"factors": factors}, device()).best["size"] == 4


def test_a_factor_may_be_named_like_a_column_of_a_run():
    verdict = tune(GOOD | {"factors": [SIZE, IDLE | {"name": "block"}], "limits": None}, device())
    assert verdict.best == {"size": 4, "block": "a"}


def test_numpy_values():
    factors = [{"name": "size", "levels": np.array([1, 4])}, IDLE | {"low": np.False_, "high": np.True_}]
    verdict = tune(GOOD | {"factors": factors, "max_trials": np.int64(40)}, device(), np.int64(3))
    assert json.dumps(verdict.best) == '{"size": 4, "idle": false}'


def test_limits_read_the_other_metrics():
    measure = device()
    limited = GOOD | {"limits": {"heat": {"max": 3}}}
    assert tune(limited, lambda levels: {"speed": measure(levels), "heat": levels["size"]}).best["size"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("vars.yml", device()), "experiment: 'vars.yml' is not a dict"),
        ((GOOD, 5), "measure: 5 is not a function"),
        (({"factors": [SIZE]}, device()), "'response' is missing"),
        ((GOOD | {"max_trails": 9}, device()), "Did you mean 'max_trials'"),
        ((GOOD, device(), -1), "seed: should be greater"),
        ((GOOD, lambda levels: "fast"), "Return a number"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(FactorbenchError, match=message):
        tune(*arguments)
