"""The rows of a run's own table: from its record, or from the CSV file where there is no record."""

import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

from factorbench.analysis.recorded import TRAILING_COLUMNS
from factorbench.analysis.tables.table_reader import read_table
from factorbench.errors import FactorbenchError
from factorbench.spreadsheet import from_cell

Row = dict[str, str]

_FIRST_COLUMNS = ("trial", "setup", "t_s")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?")


def record_of(path: Path) -> Path:
    return path.with_suffix(".jsonl")


def rows_of(path: Path) -> list[Row]:
    """Each with every column, as text. `path` is the CSV file's. A torn last line is no row."""
    try:
        rows = json.loads(b"[%b]" % b",".join(record_of(path).read_bytes().split(b"\n")[:-1]))
        empty = dict.fromkeys(_columns(rows), "")
        return [empty | row for row in rows]
    except FileNotFoundError:
        return _without_record(path)
    except (ValueError, TypeError) as error:
        raise FactorbenchError(
            f"{record_of(path)}: damaged ({error}). Put back a copy, or remove it to go on from {path.name}."
        ) from None


def _columns(rows: Iterable[Row]) -> list[str]:
    return sorted(dict.fromkeys(itertools.chain.from_iterable(rows)), key=lambda name: name in TRAILING_COLUMNS)


def _without_record(path: Path) -> list[Row]:
    """The first runs had no record, and a user may remove it. The file is then read like any table of theirs."""
    if not path.is_file() or not (text := path.read_bytes()).strip():
        return []
    table = read_table(path, _FIRST_COLUMNS, "")
    lines = [[from_cell(cell) for cell in row.cells] for row in table.rows]
    if table.separator != ",":
        lines = [[c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in line] for line in lines]
    cells = (itertools.zip_longest(table.columns, line, fillvalue="") for line in lines)
    rows = [{name: cell for name, cell in line if name} for line in cells]
    # With no line end, the last line is torn unless it got to the end of `planned`.
    if rows and not text.endswith((b"\n", b"\r")) and not rows[-1].get("planned", "").endswith("}"):
        rows.pop()
    if path.stem == "trials" and all(row.get("trial", "").isdecimal() for row in rows):
        rows.sort(key=lambda row: int(row["trial"]))
    return rows
