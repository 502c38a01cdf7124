"""Is it worse than it was? The soak, `verify` and `compare` all ask here. Each has its own margin and error rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import variance
from typing import Self

from scipy.special import stdtrit

from factorbench.analysis.study import Goal

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Worsening:
    """Bounds on how much worse a response has become, in its own units. Negative is better."""

    low: float
    high: float

    @classmethod
    def between(cls, before: float, after: float, goal: Goal, half_width: float = 0) -> Self:
        worse = after - before if goal == "minimize" else before - after
        # With no noise at all, rounding must not pass for a difference.
        if abs(worse) <= _ROUNDING * abs(before):
            worse = 0.0
        return cls(worse - half_width, worse + half_width)

    def exceeds(self, margin: float) -> bool:
        """It is shown to be worse by more than the margin."""
        return self.low > margin

    def is_within(self, margin: float) -> bool:
        """Being worse by more than the margin is ruled out. Neither this nor `exceeds` need be true."""
        return self.high <= margin


def pooled_half_width(before: Sequence[float], after: Sequence[float], tail: float) -> float:
    """Student's, for new set-ups on the same device. It is exact when nothing has changed. `after` may be one value.

    New set-ups that vary more than the old ones keep their own variance, so that steady old ones cannot vouch for them.
    """
    scale, old, new = _scaled_variances(before, after)
    df = len(before) + len(after) - 2
    pooled = ((len(before) - 1) * old + (len(after) - 1) * new) / df
    error = math.sqrt(pooled / len(before) + max(pooled, new) / len(after))
    return scale * float(stdtrit(df, 1 - tail)) * error


def welch_half_width(before: Sequence[float], after: Sequence[float], tail: float) -> float:
    """Welch's, for two runs that may differ in spread."""
    scale, old, new = _scaled_variances(before, after)
    of_old_mean, of_new_mean = old / len(before), new / len(after)
    total = of_old_mean + of_new_mean
    if total == 0:
        return 0.0
    df = 1 / ((of_old_mean / total) ** 2 / (len(before) - 1) + (of_new_mean / total) ** 2 / (len(after) - 1))
    return scale * float(stdtrit(df, 1 - tail)) * math.sqrt(total)


def _scaled_variances(before: Sequence[float], after: Sequence[float]) -> tuple[float, float, float]:
    """A scale, and each side's variance in its units, so that no square overflows."""
    scale = max(map(abs, (*before, *after))) or 1
    old, new = ([float(value / scale) for value in side] for side in (before, after))
    return scale, variance(old) if len(old) > 1 else 0, variance(new) if len(new) > 1 else 0
