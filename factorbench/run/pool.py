"""Identical boards that share one search: one of them plans, and the set-ups are dealt among all."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from factorbench.analysis.design.dealing import deal
from factorbench.analysis.study import Trial
from factorbench.errors import FactorbenchError
from factorbench.results.store import read_json, write_json
from factorbench.run import outer
from factorbench.run.state import SensorRun

_ALIKE = ("model", "kernel", "driver", "cpu_count")
_FAILURES_OF_A_BAD_BOARD = 3


def plan_pools(runs: Sequence[SensorRun], *, soaking: bool) -> None:
    """Every member gets a queue of the same length, so that they stay in step."""
    for name in dict.fromkeys(run.sensor.wiring.pool for run in runs if run.sensor.wiring.pool):
        boards = [run for run in runs if run.sensor.wiring.pool == name and not run.progress.set_aside]
        members = [run for run in boards if run.active]
        for run in members:
            run.progress.queue = []
        try:
            _plan(members, len(boards), soaking)
        except FactorbenchError as error:
            for run in members:
                run.put_aside(str(error))
        slots = max((len(run.progress.queue) for run in members), default=0)
        for run in members:
            run.progress.queue += [None] * (slots - len(run.progress.queue))


def _plan(members: Sequence[SensorRun], size: int, soaking: bool) -> None:
    """`size` also counts the boards that have stepped aside."""
    if not members:
        return
    folder = members[0].sensor.folder
    trials = folder.trials(members[0].sensor.experiment)
    _set_aside_failing(members, trials)
    present = [run for run in members if run.active and not run.progress.lost]
    if not present or any([outer.checks_wiring(run) for run in present]):  # noqa: C419  # Each must be asked.
        return
    leader = present[0]
    if not all(run.progress.round for run in present):
        _enrol(members, size)
    outer.fill_queue(leader, soaking=soaking)
    purposes = {purpose.setup.number: purpose for purpose in leader.progress.queue if purpose}
    # What is outside the planner's rounds, a final rate search or a soak, stays with one board.
    if purposes and 0 not in purposes:
        hands = deal([purpose.setup for purpose in purposes.values()], trials, [run.sensor.name for run in present])
        left, boards = ceil(leader.progress.pace.trials_left / len(present)), folder.sensors
        for run in present:
            block = boards.index(run.sensor.name) + 1
            hand = hands[run.sensor.name]
            run.progress.queue = [replace(purposes[s.number], setup=replace(s, block=block)) for s in hand]
            run.progress.pace.trials_left = left
    for run in members:
        run.progress.round, run.progress.done = leader.progress.round, leader.progress.done


def _enrol(members: Sequence[SensorRun], size: int) -> None:
    """What one board cannot set is left out for all. The plan keeps the number of boards that it began with."""
    first, folder = members[0], members[0].sensor.folder
    frozen = read_json(folder.frozen_file)
    names = list(dict.fromkeys([*frozen.get("sensors", ()), *(run.sensor.name for run in members)]))
    write_json(folder.frozen_file, {"boards": size} | frozen | {"sensors": names})
    controls = {int(index): why for index, why in frozen["left_out_controls"].items()}
    facts = read_json(first.sensor.facts_file)
    write_json(folder.facts_file, facts)
    for run in members:
        run.sensor = replace(run.sensor, left_out=frozen["left_out"], left_out_controls=controls)
        own = read_json(run.sensor.facts_file)
        for key in (key for key in _ALIKE if own.get(key) != facts.get(key)):
            run.journal.note(f"Its {key} is {own.get(key)}, and {first.sensor.name}'s is {facts.get(key)}.")


def _set_aside_failing(members: Sequence[SensorRun], trials: Sequence[Trial]) -> None:
    """A board that fails where others succeed would have the levels blamed."""
    passed = {trial.setup for trial in trials if trial.response is not None}
    for run in members:
        own = [trial for trial in trials if trial.sensor == run.sensor.name][-_FAILURES_OF_A_BAD_BOARD:]
        is_bad = sum(trial.response is None and trial.setup in passed for trial in own) == _FAILURES_OF_A_BAD_BOARD
        # A resumed run gives it another chance.
        if is_bad and run.progress.pace.ends:
            run.put_aside(f"its last {len(own)} trials failed, and passed on other boards: {own[-1].reason}")
