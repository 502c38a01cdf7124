"""Whether giving up the proposal lets the sensor inspect more. It is confirmed as any other gain is."""

import random
from collections.abc import Sequence

from factorbench.analysis.optimiser.confirmation import Comparison, Confirmation
from factorbench.analysis.rule_costs.heats import ALL, KEPT
from factorbench.analysis.study import Factor, Study, Trial

_MOST_PAIRS = 6
"""Each trial loads the whole set, which takes a board minutes."""
_FACTOR = Factor("rules", "A", (ALL, KEPT))

Outcome = tuple[str, float | None]
"""A trial's side, and its packets per second unless it failed."""


def next_sides(outcomes: Sequence[Outcome], alpha: float, seed: int) -> list[str]:
    """Pairs in a seeded order. None are left once the answer is in."""
    made = len(outcomes)
    wanted = (made + 1) // 2 if made % 2 else _confirmation(outcomes, alpha).pairs_wanted()
    order = random.Random(seed)
    return [side for _ in range(min(wanted or 0, _MOST_PAIRS)) for side in order.sample((ALL, KEPT), 2)][made:]


def compared(outcomes: Sequence[Outcome], alpha: float) -> Comparison | None:
    """None where too many trials failed."""
    return _confirmation(outcomes, alpha).result()


def _confirmation(outcomes: Sequence[Outcome], alpha: float) -> Confirmation:
    trials = [
        Trial(number + 1, 1, number // 2 + 1, "A" if side == KEPT else "N", {_FACTOR.name: side}, pps)
        for number, (side, pps) in enumerate(outcomes)
    ]
    study = Study((_FACTOR,), "capacity_pps", "maximize", alpha=alpha)
    return Confirmation(study, {_FACTOR.name: ALL}, {_FACTOR.name: KEPT}, trials, 1)
