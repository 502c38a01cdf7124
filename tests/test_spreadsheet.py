import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.spreadsheet import as_cell, from_cell


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (None, ""),
        (math.nan, ""),
        (True, "true"),
        (3.0, "3"),
        (-0.25, "-0.25"),
        (2**70, str(2**70)),
        ("-5", "-5"),
        ("=1+1", "'=1+1"),
        ("-s 96", "'-s 96"),
        ("@x", "'@x"),
        ("'a", "''a"),
    ],
)
def test_cells(value, cell):
    assert as_cell(value) == cell


@settings(derandomize=True, deadline=None)
@given(st.text("=+-@\t\r'1.ea"), st.floats(allow_nan=False))
def test_texts_and_floats_come_back(text, number):
    assert from_cell(as_cell(text)) == text
    assert float(from_cell(as_cell(number))) == number
