"""Multiples of a factor's step. They are worked out in decimals, so that three steps of 0.1 are 0.3."""

from fractions import Fraction
from math import ceil, floor


def is_multiple(level: float, step: float) -> bool:
    return Fraction(str(level)) % Fraction(str(step)) == 0


def multiple(count: int, step: float) -> float:
    """An int where it is whole."""
    product = count * step if isinstance(step, int) else count * Fraction(str(step))
    return int(product) if product.denominator == 1 else float(product)


def multiples_within(span: tuple[float, float], step: float) -> tuple[float, float]:
    """The least and the greatest. The first is above the second where the span holds none."""
    low, high = (Fraction(str(end)) / Fraction(str(step)) for end in span)
    return multiple(ceil(low), step), multiple(floor(high), step)
