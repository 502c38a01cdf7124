"""Levels that see less are named and never advised, and hide no honest gain."""

import json

import numpy as np
import pytest
from planning import KNOB, LOAD, SWITCH, position, study

from factorbench.analysis.optimiser import campaign
from factorbench.analysis.study import Limit
from factorbench.analysis.verdict import SeesLess, Verdict

SEEING = (Limit("seen_pct", min=99),)
DEPTH = {"levels": (1024, 4), "span": (1, 4096)}
OPTIMISERS = ["model", "best_mean"]


def sensor(is_blind, helps, seed=0):
    """A blind level alone takes the loss to 0."""
    rng = np.random.default_rng(seed)

    def measure(levels):
        if is_blind(levels):
            return {"y": 0.0, "seen_pct": 20.0}
        return {"y": 60 - 30 * helps(levels) + rng.normal(0, 2), "seen_pct": 100.0}

    return measure


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize(("blind", "honest"), [(SWITCH, SWITCH), (DEPTH, KNOB), (SWITCH, KNOB)])
@pytest.mark.parametrize(("count", "trials"), [(1, 20), (5, 40)])
@pytest.mark.parametrize("seed", [0, 3])
def test_an_honest_gain_is_found_beside_blind_levels(optimiser, blind, honest, count, trials, seed):
    planned = study(honest, *[blind] * count, bound=0, limits=SEEING, max_trials=trials, optimiser=optimiser, seed=seed)
    names, low = [factor.name for factor in planned.factors[1:]], blind["levels"][0]

    def is_blind(levels):
        return any(levels[name] == "on" if blind is SWITCH else levels[name] < low for name in names)

    verdict = campaign.run(planned, sensor(is_blind, lambda levels: levels["a"] != honest["levels"][0], seed))
    assert (verdict.outcome, verdict.seen_pct) == ("gain", 100)
    assert not is_blind(verdict.best)
    assert sorted(list(each.levels) for each in verdict.sees_less) == [[name] for name in names]
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json()))) == verdict


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_blind_level_alone_is_no_gain_and_breaks_no_limit(optimiser):
    planned = study(SWITCH, bound=0, limits=SEEING, optimiser=optimiser)
    verdict = campaign.run(planned, sensor(lambda levels: levels["a"] == "on", lambda levels: 0))
    assert (verdict.outcome, verdict.best, verdict.warnings) == ("no_gain", {"a": "off"}, ())
    assert verdict.sees_less == (SeesLess({"a": "on"}, 20),)


def test_levels_that_are_blind_only_together_are_named_together():
    measure = sensor(lambda levels: levels["a"] == levels["b"] == "on", lambda levels: levels["a"] == "on")
    verdict = campaign.run(study(SWITCH, SWITCH, SWITCH, limits=SEEING), measure)
    assert verdict.best == {"a": "on", "b": "off", "c": "off"}
    assert verdict.sees_less == (SeesLess({"a": "on", "b": "on"}, 20),)


def test_a_level_is_moved_only_as_far_as_it_sees():
    measure = sensor(lambda levels: levels["a"] > 8000, lambda levels: position(levels["a"]))
    verdict = campaign.run(study(KNOB, KNOB, bound=0, limits=SEEING, max_trials=60), measure)
    assert 2000 < verdict.best["a"] <= 8000
    assert [list(each.levels) for each in verdict.sees_less] == [["a"]]


def test_a_lower_limit_lets_the_level_be_advised():
    planned = study(SWITCH, limits=(Limit("seen_pct", min=10),))
    verdict = campaign.run(planned, sensor(lambda levels: levels["a"] == "on", lambda levels: 0))
    assert (verdict.best, verdict.seen_pct, verdict.sees_less) == ({"a": "on"}, 20, ())


def test_the_limit_binds_nothing_where_no_trial_reports_the_metric():
    verdict = campaign.run(study(SWITCH, limits=SEEING), lambda levels: 50 - 20 * (levels["a"] == "on"))
    assert (verdict.outcome, verdict.seen_pct, verdict.warnings) == ("gain", None, ())


def test_a_level_that_is_blind_under_one_condition_is_named_for_the_whole_run():
    measure = sensor(lambda levels: levels["a"] == "on" and levels["b"] == 400, lambda levels: levels["a"] == "on")
    verdict = campaign.run(study(SWITCH, LOAD, limits=SEEING), measure)
    assert [each.best["a"] for each in verdict.conditions] == ["on", "on", "off"]
    assert verdict.sees_less == (SeesLess({"a": "on"}, 20),)


def test_a_verdict_of_an_earlier_version_has_seen_nothing():
    stored = Verdict({}, None, False, 0.0, (0.0, 0.0), 9.0, 9.0, 20).to_json()
    verdict = Verdict.from_json({key: value for key, value in stored.items() if key not in ("seen_pct", "sees_less")})
    assert (verdict.seen_pct, verdict.sees_less) == (None, ())
