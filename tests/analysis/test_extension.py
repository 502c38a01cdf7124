"""Runs that are given more trials after their verdict."""

from dataclasses import replace

import numpy as np
import pytest
from planning import KNOB, LOAD, SWITCH, drive, noisy, position, study
from scipy import stats

from factorbench.analysis.optimiser import planner
from factorbench.analysis.optimiser.confirmation import extended_share, last_share
from factorbench.analysis.study import Extension, Trial
from factorbench.errors import FactorbenchError


def extended(planned, verdict, trials, more):
    extension = Extension(more, len(trials), trials[-1].round, verdict.rounds[-1].phase == "confirm")
    return replace(planned, extensions=(*planned.extensions, extension))


def recorded(rounds):
    """Of one switch, from each round's responses with it off and on."""
    rows = [
        (n, a, y) for n, pairs in enumerate(rounds, 1) for ys in pairs for a, y in zip(("off", "on"), ys, strict=True)
    ]
    return [Trial(setup, n, 1, "A" if a == "on" else "N", {"a": a}, y) for setup, (n, a, y) in enumerate(rows, 1)]


def test_all_extensions_together_spend_no_more_than_the_first_verdict():
    assert extended_share(0) == 1
    assert sum((count + 1) * extended_share(count) for count in range(1, 200)) == pytest.approx(1)


def test_a_promising_candidate_keeps_its_pairs_and_gets_more_at_a_smaller_alpha():
    begun = recorded([[(50, 49)] * 3, [(50, 48), (51, 50), (49, 49.5), (50, 48.5)]])
    planned = study(SWITCH, max_trials=14, extensions=(Extension(14, 14, 2, True),))
    verdict, trials = drive(planned, noisy(lambda levels: 50 - 2 * (levels["a"] == "on"), 0.7), begun=begun)
    assert [entry.phase for entry in verdict.rounds] == ["screen", "confirm", "confirm"]
    assert (verdict.outcome, verdict.confidence, len(trials)) == ("gain", 1 - 0.05 / 4, 28)
    off, on = ([t.response for t in trials[6:] if t.levels["a"] == level] for level in ("off", "on"))
    expected = stats.ttest_rel(off, on).confidence_interval(1 - 0.05 / 4 * last_share(7))
    assert verdict.gain_interval == pytest.approx(tuple(expected))


@pytest.mark.slow
def test_an_extension_searches_on_and_resumes_as_it_would_have_gone_on():
    def device():
        return noisy(lambda levels: 50 - 10 * max(position(levels["a"]) - 0.5, 0), 0.5)

    planned = study(KNOB, SWITCH, max_trials=10)
    first, begun = drive(planned, device())
    planned = extended(planned, first, begun, 30)
    verdict, trials = drive(planned, device(), begun=begun)
    assert (first.gain_confirmed, verdict.gain_confirmed) == (False, True)
    assert verdict.best["a"] > 20_000
    assert len(trials) == len({trial.setup for trial in trials}) <= len(begun) + 30
    last = [trial for trial in trials if trial.round == trials[-1].round]
    assert verdict.baseline == pytest.approx(np.mean([trial.response for trial in last if trial.code == "N"]))
    assert drive(planned, device(), begun=begun, per_call=3) == (verdict, trials)


@pytest.mark.slow
@pytest.mark.parametrize(
    "planned",
    [
        study(SWITCH, LOAD, max_trials=40),
        study(KNOB, max_rounds=1, repeats=2),
        study(KNOB, SWITCH, optimiser="best_mean", max_trials=30),
    ],
)
def test_any_run_can_be_extended_again_and_again(planned):
    measure = noisy(lambda levels: 50 - 0.7 * (levels["a"] not in ("off", 64)))
    verdict, trials = drive(planned, measure)
    for more in (18, 30):
        planned, before = extended(planned, verdict, trials, more), len(trials)
        verdict, trials = drive(planned, measure, begun=trials)
        assert before < verdict.trials == len(trials) <= before + more
        numbers = [entry.number for entry in verdict.rounds]
        assert numbers == sorted(set(numbers))


def test_a_sweep_gets_whole_blocks():
    planned = study(LOAD)
    verdict, trials = drive(planned, noisy(lambda levels: 1))
    _, longer = drive(extended(planned, verdict, trials, 7), noisy(lambda levels: 1), begun=trials)
    assert [(trial.round, trial.block) for trial in longer[len(trials) :]] == [(1, 4)] * 3 + [(1, 5)] * 3


def test_too_few_trials_for_a_confirmation_are_refused():
    with pytest.raises(FactorbenchError, match="from 12 trials, which a confirmation of 3 pairs takes"):
        planner.check(study(SWITCH, repeats=2, extensions=(Extension(11, 20, 2, True),)))
