"""A table of a run: the run's own record, and an export of it as CSV."""

import csv
import io
import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from factorbench.analysis.tables.run_tables import Row, record_of, rows_of
from factorbench.errors import FactorbenchError
from factorbench.results.files import write_text
from factorbench.spreadsheet import as_cell, from_cell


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
        return record_of(self.path)

    def rows(self) -> list[Row]:
        """Each with every column, as text."""
        return rows_of(self.path)

    def append(self, row: Mapping[str, object]) -> str:
        """Add a row. A new column goes before the trailing ones. Returns what `mend` does."""
        if not self.record.exists():
            write_text(self.record, "".join(map(_json_line, self.rows())))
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
            self._refuse_gaps(self.rows())
            return ""
        os.truncate(self.record, self.record.read_bytes().rfind(b"\n") + 1)
        told = ""
        try:
            if self.is_edited():
                names = (self.path.with_suffix(f".edited-{number}.csv") for number in itertools.count(1))
                kept = self.path.rename(next(name for name in names if not name.exists()))
                told = f"{self.path.name} was changed outside the run. {what_was_kept(kept)}"
            self._write_copy()
        except OSError as error:
            return f"{self.path} cannot be written ({error.strerror}). {self.record.name} has every row."
        return told

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)
        self.record.unlink(missing_ok=True)

    def is_edited(self) -> bool:
        """Whether the export is not as we wrote it. A last line that a kill has torn does not count."""
        if not (self.record.exists() and self.path.is_file()):
            return False
        ours, theirs = _as_csv(self.rows()).encode(), self.path.read_bytes()
        is_torn = ours.startswith(theirs) and not theirs.endswith(b"\n")
        return ours != theirs and not is_torn

    def kept_copies(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.stem}.edited-*.csv"))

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


def _json_line(row: Row) -> str:
    return json.dumps(row, separators=(",", ":")) + "\n"


def _csv_lines(rows: Iterable[Iterable[str]]) -> str:
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(rows)
    return lines.getvalue()


def _as_csv(rows: Sequence[Row]) -> str:
    return _csv_lines(map(_cell, line) for line in (rows[0], *(row.values() for row in rows))) if rows else ""
