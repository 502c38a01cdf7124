"""`step` on a factor and on a knob."""

import pytest

from factorbench import FactorbenchError, tune
from factorbench.experiment.knobs import UNMEASURED, Knob

BLOCK = {"name": "block", "low": 1500, "high": 3000, "max": 100_000, "step": 3000}
RING = Knob(targets=(), high=1024, max=4096, step=8, helps="", relieves=(), source="")


def tuned(factor, measure):
    return tune({"response": {"metric": "speed", "goal": "maximize"}, "factors": [factor], "max_trials": 30}, measure)


def test_only_the_baseline_is_off_the_step():
    tried = []
    verdict = tuned(BLOCK, lambda levels: tried.append(levels["block"]) or levels["block"])
    assert {level for level in tried if level % 3000} == {1500}
    assert verdict.best == {"block": 99_000}


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"high": 4000}, "level 4000 is no multiple of step, 3000"), ({"step": 0}, "step"), ({"step": "x"}, "step")],
)
def test_a_step_that_cannot_be_kept_is_refused(keys, message):
    with pytest.raises(FactorbenchError, match=message):
        tuned(BLOCK | keys, lambda levels: 1)


@pytest.mark.parametrize(
    ("own", "high", "step"),
    [({}, 1024, 8), ({"max": 511}, 504, 8), ({"step": 100}, 1000, 100), ({"high": 511}, 511, None)],
)
def test_a_knobs_step_and_level_bend_to_the_factors_own_keys(own, high, step):
    levels = RING.levels(own, UNMEASURED) | own
    assert (levels["high"], levels.get("step")) == (high, step)
