"""Failures that no level can cause use up neither the trials of a run nor the retries of a set-up."""

import itertools

from factorbench.analysis.optimiser.planner import next_step
from factorbench.analysis.study import Batch, Factor, Study, Trial

STUDY = Study((Factor("size", "A", (1, 2)),), "score", "maximize", replicates=3, max_rounds=1, max_trials=16)


def run(fails):
    trials, calls = [], itertools.count()
    while isinstance(step := next_step(STUDY, trials), Batch):
        for setup in step.setups:
            failed = fails(next(calls), setup)
            score = None if failed else setup.levels["size"] + setup.number % 3 / 100
            trials.append(
                Trial(setup.number, setup.round, setup.block, setup.code, setup.levels, score, blameless=failed)
            )
    return step, trials


def measured(trials):
    return sorted((trial.setup, trial.code) for trial in trials if trial.response is not None)


def test_a_generator_that_often_falls_short_costs_no_trial():
    (calm, planned), (verdict, trials) = run(lambda *_: False), run(lambda call, _: call % 5 in (0, 3))
    assert measured(trials) == measured(planned)
    assert (verdict.best, verdict.gain) == (calm.best, calm.gain)
    assert verdict.trials == len(trials) > len(planned)


def test_a_set_up_that_always_fails_is_given_up():
    _, trials = run(lambda _, setup: setup.number == 2)
    assert sum(trial.setup == 2 for trial in trials) == 6
