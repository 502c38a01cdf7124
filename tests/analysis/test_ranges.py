"""No interval reaches past what its metric can be."""

from dataclasses import replace
from itertools import cycle

import pytest
from planning import SWITCH, drive, study

from factorbench.analysis.anova import Observations, analyse
from factorbench.analysis.effects import sweep
from factorbench.analysis.ranges import possible_change


def erratic_run(response, goal="minimize"):
    values = cycle([97, 45, 99, 98])
    worse = "off" if goal == "minimize" else "on"
    planned = replace(study(SWITCH, goal=goal, max_trials=12, replicates=2), response=response)
    return planned, *drive(planned, lambda levels: next(values) if levels["a"] == worse else 0.0)


@pytest.mark.parametrize(("response", "goal"), [("loss_pct", "minimize"), ("mem_available_pct_min", "maximize")])
def test_the_gain_in_a_percentage_is_at_most_100_points(response, goal):
    _, verdict, _ = erratic_run(response, goal)
    _, unbounded, _ = erratic_run("y", goal)
    assert verdict.gain_interval == (unbounded.gain_interval[0], 100)
    assert unbounded.gain_interval[1] > 100


def test_the_means_and_effects_of_a_loss_stay_within_100_points():
    planned, _, trials = erratic_run("loss_pct")
    screened = [trial for trial in trials if trial.round == 1]
    assert sweep.cells(planned, screened, "loss_pct")[0].interval == (0, 100)
    assert analyse(Observations.from_trials(screened), 0.05, "loss_pct").terms[0].interval[0] == -100


def test_a_metric_that_has_left_its_range_is_not_held_to_it():
    assert possible_change("loss_pct", (90, 300), [0, 250]) == (90, 300)
