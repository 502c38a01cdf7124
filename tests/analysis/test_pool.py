"""Dealing set-ups among boards, and naming the board that differs."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factorbench.analysis.design.dealing import deal
from factorbench.analysis.effects.boards import odd_boards
from factorbench.analysis.study import Setup, Trial

BOARDS = ["a", "b", "c", "d"]
TREATMENTS = [dict(zip("xyz", levels, strict=True)) for levels in product((0, 1), repeat=3)]


def screening(seed, blocks=2):
    rng = np.random.default_rng(seed)
    order = [TREATMENTS[row] for _ in range(blocks) for row in rng.permutation(8)]
    return [Setup(number, 1, "screen", 1, "", levels, 1) for number, levels in enumerate(order, 1)]


def made(setup, board, response=1.0):
    return Trial(setup.number, setup.round, 1, "", setup.levels, response, sensor=board)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_every_setup_is_dealt_once_and_no_hand_is_longer_than_it_must_be(seed, count):
    setups = screening(seed)
    hands = deal(setups, [], BOARDS[:count])
    assert sorted(setup.number for hand in hands.values() for setup in hand) == list(range(1, 17))
    assert max(map(len, hands.values())) == -(-16 // count)


@given(st.integers(0, 1000))
def test_each_board_gets_both_levels_of_every_factor_equally(seed):
    for hand in deal(screening(seed), [], BOARDS).values():
        assert [sum(setup.levels[name] for setup in hand) for name in "xyz"] == [2, 2, 2]


def test_a_failed_setup_is_tried_on_another_board():
    setups = screening(1)
    assert deal(setups[:1], [made(setups[0], "a", None)], ["a", "b"]) == {"a": [], "b": setups[:1]}


def test_a_pair_stays_on_one_board_and_a_lost_boards_pairs_move():
    earlier = [made(setup, "a") for setup in screening(1)[:5]]
    pairs = [Setup(6 + place, 2, "confirm", 1 + place // 2, "", TREATMENTS[place % 2], 1) for place in range(16)]
    for hand in deal(pairs, earlier, BOARDS).values():
        assert list(Counter(setup.block for setup in hand).values()) == [2, 2]

    hands = deal(pairs[1:], [*earlier, made(pairs[0], "c")], BOARDS[1:])
    assert pairs[1] in hands["c"]
    assert sum(map(len, hands.values())) == 15


def measured(seed, offsets):
    rng = np.random.default_rng(seed)
    hands = deal(screening(seed, blocks=4), [], BOARDS)
    return [
        made(setup, board, 100 + 40 * setup.levels["x"] + offsets.get(board, 0) + rng.normal(0, 4))
        for board, hand in hands.items()
        for setup in hand
    ]


def test_the_board_that_differs_is_named_with_its_offset():
    assert list(odd_boards(measured(1, {"c": -25}), 0.05)) == [("c", pytest.approx(-25, abs=5))]


def test_like_boards_are_seldom_named():
    assert sum(any(odd_boards(measured(seed, {}), 0.05)) for seed in range(60)) <= 3
