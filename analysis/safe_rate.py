"""The rate to plan on, from which trials were held and which were not.

A device's limit is not one number: it moves from trial to trial. As in PLRsearch, every trial updates a belief about
the limit's middle and its spread, and the answer allows for what is still unknown about both.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

SAFE_CHANCE = 0.98
"""Above 19 in 20, so that most runs of 20 trials, and not just half of them, lose at most one."""
TELLING_CHANCE = 0.8
"""Trials at a rate that is held this often show how far down the limit can fall."""

# Scales of a logistic curve, whose tail allows for more bad moments than a normal one. 0.025 is a deviation of 4.5%.
_SPREADS = np.geomspace(0.002, 0.3, 24)
_USUAL_SPREAD, _SPREAD_DOUBT = 0.025, 0.9
_STEP = 0.01
# A search lasts a minute or two, and a limit wanders further than that shows. Its level during the search and its level
# later each differ from the usual one, by a spread that is taken to lie midway between the one seen and the usual one.
_LATER_SPREADS = np.sqrt(_SPREADS**2 + 2 * _SPREADS * _USUAL_SPREAD)


def rate_held(
    chance: float, trials: Sequence[tuple[float, bool]], highest_pps: float, *, later: bool = False
) -> float | None:
    """The highest rate up to `highest_pps` that a fresh trial holds with this chance. `trials` are (pps, held).

    A `later` trial also meets the drift that these could not show.
    """
    # On a logarithmic grid of rates, with `highest_pps` at 0.
    middles = np.arange(-1.5, 1.5, _STEP)[:, None]

    def holding(place: float, spreads: NDArray[np.float64] = _SPREADS) -> NDArray[np.float64]:
        return np.asarray(special.expit((middles - place) / spreads))

    log_weights = -0.5 * (np.log(_SPREADS / _USUAL_SPREAD) / _SPREAD_DOUBT) ** 2 + 0 * middles
    for pps, held in trials:
        likelihood = holding(np.log(pps / highest_pps))
        log_weights += np.log(np.maximum(likelihood if held else 1 - likelihood, 1e-300))
    weights = special.softmax(log_weights)

    def is_held(place: float) -> bool:
        return bool((weights * holding(place, _LATER_SPREADS if later else _SPREADS)).sum() >= chance)

    low, high = -3.0, 0.0
    if is_held(high):
        return highest_pps
    if not is_held(low):
        return None
    while high - low > _STEP / 4:
        low, high = (middle, high) if is_held(middle := (low + high) / 2) else (low, middle)
    return min(highest_pps, float(f"{highest_pps * np.exp(low):.3g}"))
