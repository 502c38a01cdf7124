"""Shares a round's set-ups among the boards of a pool, so that a board's offset cannot pass for an effect."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from factorbench.analysis.study import Setup, Trial

_MIXED_TOGETHER = 128


def deal(setups: Sequence[Setup], trials: Sequence[Trial], sensors: Sequence[str]) -> dict[str, list[Setup]]:
    """Each sensor's set-ups, in their planned order. `trials` are all so far, on any sensor."""
    if not setups:
        return {name: [] for name in sensors}
    made = [trial for trial in trials if trial.round == setups[0].round and trial.sensor in sensors]
    first = 1 + max((trial.setup for trial in trials if trial.round < setups[0].round), default=0)
    places = _pairs(setups, made, sensors, first) if setups[0].phase == "confirm" else _balanced(setups, made, sensors)
    return {name: [setup for setup in setups if places[setup.number] == name] for name in sensors}


def _pairs(setups: Sequence[Setup], made: Sequence[Trial], sensors: Sequence[str], first: int) -> dict[int, str]:
    """Both set-ups of a pair go to one board. Pairs have consecutive numbers from the round's `first`."""
    board_of = {(trial.setup - first) // 2: trial.sensor for trial in made}
    load: Counter[str] = Counter()
    places = {}
    for setup in sorted(setups, key=lambda setup: (setup.number - first) // 2 not in board_of):
        pair, had = (setup.number - first) // 2, Counter(board_of.values())
        places[setup.number] = board_of.setdefault(pair, min(sensors, key=lambda name: (load[name], had[name])))
        load[places[setup.number]] += 1
    return places


def _balanced(setups: Sequence[Setup], made: Sequence[Trial], sensors: Sequence[str]) -> dict[int, str]:
    """Equal loads. A set-up that was cut short goes on where it was, and a failed one moves to another board."""
    last = {trial.setup: trial for trial in made}
    places: dict[int, str] = {}
    load = dict.fromkeys(sensors, 0)
    for setup in sorted(setups, key=lambda setup: setup.number not in last):
        free = sensors
        if before := last.get(setup.number):
            free = [name for name in sensors if name != before.sensor and before.response is None] or [before.sensor]
        places[setup.number] = min(free, key=load.__getitem__)
        load[places[setup.number]] += 1
    fresh = [setup for setup in setups if setup.number not in last]
    for start in range(0, len(fresh), _MIXED_TOGETHER):
        part = fresh[start : start + _MIXED_TOGETHER]
        boards = _mixed(part, np.array([sensors.index(places[setup.number]) for setup in part]))
        places |= {setup.number: sensors[board] for setup, board in zip(part, boards, strict=True)}
    return places


def _mixed(setups: Sequence[Setup], boards: np.ndarray) -> np.ndarray:
    """Swaps set-ups between boards while that makes those of each board less alike."""
    shared = np.array([[len(one.levels.items() & other.levels.items()) for other in setups] for one in setups])
    # Single levels weigh most. The square balances pairs of levels too, and parts a treatment's replicates.
    alike = shared * (shared + 16 * shared.max())
    own = np.diag(alike)
    while True:
        with_board_of = alike @ (boards[:, None] == boards)
        moved = with_board_of - np.diag(with_board_of)[:, None] + own[:, None] - alike
        change = np.where(boards[:, None] == boards, 0, moved + moved.T)
        one, other = np.unravel_index(change.argmin(), change.shape)
        if change[one, other] >= 0:
            return boards
        boards[[one, other]] = boards[[other, one]]
