"""Cells for the CSV files that we write: exact when read back, and never a formula when opened in a spreadsheet."""

import math
import re
from numbers import Integral, Real

# OWASP's list for CSV injection, and the quote itself, so that escaping can be undone.
_ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def as_cell(value: object) -> str:
    """The text of one cell. None and NaN are empty."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        if math.isnan(value):
            return ""
        value = repr(float(value)).removesuffix(".0")
    text = str(value)
    return f"'{text}" if _needs_escape(text) else text


def from_cell(text: str) -> str:
    """The text that `as_cell` was given."""
    return text[1:] if text.startswith("'") and _needs_escape(text[1:]) else text


def _needs_escape(text: str) -> bool:
    return text.startswith(_ESCAPED_STARTS) and not _PLAIN_NUMBER.fullmatch(text)
