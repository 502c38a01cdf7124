"""A table of a run: the run's own record, and a CSV copy that users may open and save in a spreadsheet."""

import csv
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from factorbench.analysis.recorded import TRAILING_COLUMNS
from factorbench.errors import FactorbenchError
from factorbench.results.files import write_text
from factorbench.spreadsheet import as_cell, from_cell

Row = dict[str, str]

_SEPARATOR = re.compile(r'\b(?:trial|setup|t_s)"? *([,;\t|])')
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?")
# Excel's General format saves what it shows, which can be as few as six digits.
_ROUNDING = Decimal("1e-5")


@dataclass(frozen=True)
class Table:
    """Rows are only ever added. Each is a line of JSON in the record, where a torn last line is no row.

    A table of an earlier version has no record. Its CSV file is read instead, until a row is added.
    """

    path: Path
    """Of the CSV file."""
    numbered_by: str = ""
    """The column that counts the rows from 1, if one does."""

    @property
    def record(self) -> Path:
        return self.path.with_suffix(".jsonl")

    def rows(self) -> list[Row]:
        """Each with every column, as text."""
        try:
            rows = json.loads(b"[%b]" % b",".join(self.record.read_bytes().split(b"\n")[:-1]))
            empty = dict.fromkeys(_columns(rows), "")
            return [empty | row for row in rows]
        except FileNotFoundError:
            return self._rows_without_record()
        except (ValueError, TypeError) as error:
            raise FactorbenchError(
                f"{self.record}: damaged ({error}). Put back a copy, or remove it to go on from {self.path.name}."
            ) from None

    def append(self, row: Mapping[str, object]) -> str:
        """Add a row. A new column goes before the trailing ones. Returns what `mend` does."""
        if not self.record.exists():
            write_text(self.record, "".join(map(_json_line, self._rows_without_record())))
        cells = {name: _cell(value) for name, value in row.items()}
        told = "" if self.path.exists() and self.path.stat().st_mtime_ns == self._mark() else self.mend()
        with self.record.open("a", encoding="ascii") as record:
            record.write(_json_line({name: from_cell(cell) for name, cell in cells.items()}))
            record.flush()
            # What keeps the copy from being written must not cost the trial. `mend` reports it.
            with suppress(OSError, csv.Error):
                self._extend_copy(cells)
            os.fsync(record.fileno())
        return told

    def mend(self) -> str:
        """Cut off a torn last line, and make the copy match the record. Returns what to tell the user, if anything."""
        if not self.record.exists():
            self._refuse_gaps(self._rows_without_record())
            return ""
        os.truncate(self.record, self.record.read_bytes().rfind(b"\n") + 1)
        told = ""
        try:
            if edit := self.edit():
                names = (self.path.with_suffix(f".edited-{number}.csv") for number in itertools.count(1))
                kept = self.path.rename(next(name for name in names if not name.exists()))
                told = f"{self.path.name} was changed outside the run ({edit}). {what_was_kept(kept)}"
            self._write_copy()
        except OSError as error:
            return f"{self.path} cannot be written ({error.strerror}). {self.record.name} has every row."
        return told

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)
        self.record.unlink(missing_ok=True)

    def edit(self) -> str:
        """The first way in which the copy's content differs from the record's. Empty if only its form does."""
        if not (self.record.exists() and (text := self._copy())) or text == _as_csv(ours := self.rows()):
            return ""
        try:
            theirs = _parse(text)
        except csv.Error:
            return "it is no longer a table"
        if len(theirs) != len(ours):
            return f"its rows number {len(theirs)}, not {len(ours)}"
        for number, (our, their) in enumerate(zip(ours, theirs, strict=True), 1):
            if odd := sorted(our.keys() ^ their.keys()):
                return f"it {'lacks the' if odd[0] in our else 'has a new'} column {odd[0]!r:.40}"
            for name, cell in our.items():
                # A spreadsheet has many ways to write a date.
                if name != "started" and not _reads_as(their[name], cell):
                    return f"row {number} has {their[name]!r:.40} for {name}, not {cell!r:.40}"
        return ""

    def kept_copies(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.stem}.edited-*.csv"))

    def _copy(self) -> str:
        return self.path.read_bytes().decode("utf-8-sig", errors="replace") if self.path.exists() else ""

    def _extend_copy(self, cells: Row) -> None:
        with self.path.open("r+", encoding="utf-8", errors="replace", newline="") as file:
            columns = [from_cell(name) for name in next(csv.reader(file), [])]
            if cells.keys() <= set(columns):
                file.seek(0, os.SEEK_END)
                file.write(_csv_lines([[cells.get(column, "") for column in columns]]))
                file.flush()
                return self._stamp()
        return self._write_copy()

    def _write_copy(self) -> None:
        write_text(self.path, _as_csv(self.rows()))
        self._stamp()

    def _stamp(self) -> None:
        os.utime(self.path, ns=(self._mark(),) * 2)

    def _mark(self) -> int:
        """The copy's time of change while nobody else has written it.

        It lies before the record's: file times move in ticks, of up to 2 s, and a save may come within the same one.
        """
        return self.record.stat().st_mtime_ns - 2 * 10**9

    def _rows_without_record(self) -> list[Row]:
        try:
            rows = _parse(self._copy())
        except csv.Error as error:
            raise FactorbenchError(f"{self.path}: not a table ({error}). Put the file back as it was.") from None
        if all(row.get(self.numbered_by, "").isdecimal() for row in rows):
            rows.sort(key=lambda row: int(row[self.numbered_by]))
        return rows

    def _refuse_gaps(self, rows: Sequence[Row]) -> None:
        for number, row in enumerate(rows if self.numbered_by else (), 1):
            # Any status but "ok" would pass for a failure, and so change the result.
            if row.get(self.numbered_by) != str(number) or row.get("status") not in ("ok", "failed"):
                raise FactorbenchError(
                    f"{self.path}: {self.numbered_by} {number} is missing, or its number, status or header was "
                    "changed, and this run has no other record of it. "
                    "Put the file back as it was, or move the run's folder away to start anew."
                )


def as_stored(value: object) -> str:
    """The text that a table gives back for a value."""
    return from_cell(_cell(value))


def _cell(value: object) -> str:
    """A row stays on one line."""
    return as_cell(value).replace("\r", "\\r").replace("\n", "\\n")


def what_was_kept(copy: Path) -> str:
    return f"The changed table is kept as {copy.name}. Results come from the run's own record, and are not affected."


def _columns(rows: Iterable[Row]) -> list[str]:
    return sorted(dict.fromkeys(itertools.chain.from_iterable(rows)), key=lambda name: name in TRAILING_COLUMNS)


def _json_line(row: Row) -> str:
    return json.dumps(row, separators=(",", ":")) + "\n"


def _csv_lines(rows: Iterable[Iterable[str]]) -> str:
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(rows)
    return lines.getvalue()


def _as_csv(rows: Sequence[Row]) -> str:
    return _csv_lines(map(_cell, line) for line in (rows[0], *(row.values() for row in rows))) if rows else ""


def _parse(text: str) -> list[Row]:
    """The rows of a copy, as we wrote it or as a spreadsheet saved it."""
    separator = found[1] if (found := _SEPARATOR.search(text)) else ","
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator)
    lines = [[from_cell(cell) for cell in line] for line in reader if "".join(line).strip()]
    if not lines:
        return []
    # The header is the first of the fullest lines, so a title above it is passed over.
    header = max(lines, key=lambda line: sum(map(bool, line)))
    body = lines[lines.index(header) + 1 :]
    # With no line end, the last line is torn unless it got to the end of `planned`.
    if body and not text.endswith(("\n", "\r")) and not (body[-1][len(header) - 1 :] or [""])[0].endswith("}"):
        body.pop()
    if separator != ",":
        body = [[c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in line] for line in body]
    return [{name: cell for name, cell in itertools.zip_longest(header, line, fillvalue="") if name} for line in body]


def _reads_as(saved: str, cell: str) -> bool:
    """Whether a spreadsheet may have made `saved` of `cell`: TRUE of true, or a number with fewer digits."""
    if saved.strip().casefold() == cell.strip().casefold():
        return True
    try:
        shown, true = (Decimal(text.replace(",", ".")) for text in (saved, cell))
        last_place = Decimal(1).scaleb(int(shown.as_tuple().exponent))
        return abs(shown - true) <= min(last_place / 2, _ROUNDING * abs(true))
    except (ArithmeticError, ValueError):
        return False
