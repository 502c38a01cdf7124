"""Identical boards that share one search: one of them plans, and the set-ups are dealt among all."""

import time
from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf

from factorbench.analysis.design.dealing import deal
from factorbench.analysis.study import Trial
from factorbench.errors import FactorbenchError
from factorbench.results.files import read_json, write_json
from factorbench.run import outer, turns
from factorbench.run.records import Records
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

_ALIKE = ("model", "kernel", "driver", "cpu_count")
_FAILURES_OF_A_BAD_BOARD = 3
_LOOK_S = 0.25


def await_hand(records: Records, name: str, sensors: Sequence[str]) -> None:
    """For a board with nothing left to do: wait until the others have nothing either, and deal the next set-ups.

    It may return with an empty queue, where it cannot wait. `sensors` are all those of the run.
    """
    sensor = records.peek(name).sensor
    if not sensor.wiring.pool:
        return
    while busy := _deal_unless_busy(records, sensor, sensors):
        if not _wait_for(records, sensor, busy):
            return


def _wait_for(records: Records, sensor: Sensor, board: str) -> bool:
    overdue_s = _overdue_s(sensor)
    return turns.wait_for(records, sensor, board, lambda: _is_busy(records.peek(board), overdue_s), _LOOK_S)


def _deal_unless_busy(records: Records, sensor: Sensor, sensors: Sequence[str]) -> str | None:
    """Returns the name of a board to wait for, or None once this one has work or has ended."""
    with records.locked(sensor.folder_name, "deal"):
        while True:
            boards = [run for run in map(records.peek, sensors) if run.sensor.wiring.pool == sensor.wiring.pool]
            latest = max(run.progress.deal for run in boards)
            with records.run(sensor.name) as own:
                if own.progress.deal < latest:
                    # The pool went on while this board was lost or overdue, and its set-ups went to others.
                    own.progress.queue, own.progress.deal = [], latest
                if own.is_measuring and not own.progress.setups_left:
                    outer.checks_wiring(own)
                if not _is_idle(own):
                    return None
            others = [run for run in boards if run.sensor.name != sensor.name]
            overdue_s = _overdue_s(sensor)
            if busy := [run.sensor.name for run in others if _is_busy(run, overdue_s)]:
                return busy[0]
            idle = [run.sensor.name for run in boards if run.sensor.name == sensor.name or _is_idle(run)]
            with records.runs(idle) as members:
                deal_among(members, sum(not run.progress.set_aside for run in boards))


def _is_idle(run: SensorRun) -> bool:
    return run.is_measuring and not run.progress.setups_left and not outer.needs_wiring_check(run)


def _is_busy(run: SensorRun, overdue_s: float) -> bool:
    """Whether the next deal must wait for it. It does not for a board that is lost, or whose trial is overdue."""
    progress = run.progress
    if not run.is_measuring or _is_idle(run):
        return False
    purposes = [progress.current.purpose] if progress.current else progress.queue
    # Another board would have to begin a final search or a soak anew.
    is_of_a_round = bool(purposes) and purposes[0].setup.number > 0
    return not is_of_a_round or time.time() - progress.pace.began < overdue_s


def _overdue_s(sensor: Sensor) -> float:
    lengths = [float(row["wall_s"]) for row in sensor.folder.trials_table.rows() if row["status"] == "ok"]
    return 1.5 * max(lengths, default=inf) + 5


def deal_among(members: Sequence[SensorRun], size: int) -> None:
    """Fill the queues of these idle boards. `size` also counts the boards that are lost or overdue."""
    number = 1 + max(run.progress.deal for run in members)
    for run in members:
        run.progress.deal, run.progress.slots, run.progress.pace.began = number, 0, time.time()
    try:
        _deal(members, size)
    except FactorbenchError as error:
        for run in members:
            run.put_aside(str(error))


def _deal(members: Sequence[SensorRun], size: int) -> None:
    folder = members[0].sensor.folder
    trials = folder.trials(members[0].sensor.experiment)
    _set_aside_failing(members, trials)
    present = [run for run in members if run.active]
    if not present:
        return
    leader = present[0]
    if not all(run.progress.round for run in present):
        _enrol(members, size)
    outer.fill_queue(leader, boards=len(present))
    purposes = {purpose.setup.number: purpose for purpose in leader.progress.queue}
    # What is outside the planner's rounds, a final rate search or a soak, stays with one board.
    if purposes and 0 not in purposes:
        hands = deal([purpose.setup for purpose in purposes.values()], trials, [run.sensor.name for run in present])
        left, boards = ceil(leader.progress.pace.trials_left / len(present)), folder.sensors
        for run in present:
            block = boards.index(run.sensor.name) + 1
            hand = hands[run.sensor.name]
            run.progress.queue = [replace(purposes[s.number], setup=replace(s, block=block)) for s in hand]
            run.progress.pace.trials_left = left
    for run in present:
        run.progress.round, run.progress.status = leader.progress.round, leader.progress.status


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
