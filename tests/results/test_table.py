import csv
import io
import json
import os

import pytest

from factorbench.errors import FactorbenchError
from factorbench.results.store import HostFolder


def row(number):
    return {
        "trial": number,
        "status": "ok",
        "reason": "=a,b;\n'c'",
        "gro": True,
        "loss_pct": number / 7,
        "started": f"2026-01-05T10:00:0{number}+00:00",
        "planned": json.dumps({"gro": True, "cpus": "0,2"}),
    }


@pytest.fixture
def table(tmp_path):
    table = HostFolder(tmp_path).trials_table
    assert [table.append(row(number)) for number in (1, 2, 3)] == [""] * 3
    return table


def save(table, change=lambda lines: lines, *, before="", cut=0, **dialect):
    text = io.StringIO()
    with table.path.open(newline="") as file:
        csv.writer(text, **dialect).writerows(change(list(csv.reader(file))))
    table.path.write_bytes((before + text.getvalue()[: -cut or None]).encode())


def column(place, change):
    return lambda lines: [lines[0], *([*line[:place], change(line[place]), *line[place + 1 :]] for line in lines[1:])]


EXACT_SAVES = {
    "CR": {"lineterminator": "\r"},
    "BOM and CRLF": {"before": "\ufeff"},
    "no last line end": {"cut": 2},
    "all quoted": {"quoting": csv.QUOTE_ALL},
    "tabs": {"delimiter": "\t"},
    "semicolons": {"delimiter": ";", "change": column(4, lambda cell: cell.replace(".", ","))},
    "title": {"before": "Table 1,,,\r\n\r\n"},
    "empty rows and columns": {"change": lambda lines: [[*line, ""] for line in (*lines, [""] * 7)]},
}
SAVES = EXACT_SAVES | {"fewer digits": {"change": column(4, lambda cell: cell[:4])}}


def without_a_row(lines):
    return [*lines[:2], *lines[3:]]


def test_a_new_column_goes_before_the_trailing_ones_in_record_and_copy(table):
    table.append(row(4) | {"temp_c": 50.0})
    rows = table.rows()
    assert list(rows[0])[-4:] == ["loss_pct", "temp_c", "started", "planned"]
    assert [each["temp_c"] for each in rows] == ["", "", "", "50"]
    assert rows[0]["reason"] == "=a,b;\\n'c'"
    with table.path.open() as file:
        assert list(csv.DictReader(file)) == [each | {"reason": "'" + each["reason"]} for each in rows]


@pytest.mark.parametrize("during_the_run", [False, True])
@pytest.mark.parametrize("form", SAVES)
def test_a_table_that_was_saved_over_is_kept_named_and_written_again(table, form, during_the_run):
    rows, text = table.rows(), table.path.read_bytes()
    for number in (1, 2):
        save(table, **SAVES[form])
        saved, name = table.path.read_bytes(), f"trials.edited-{number}.csv"
        assert name in (table.append(row(3 + number)) if during_the_run else table.mend())
        assert table.path.with_name(name).read_bytes() == saved
        assert table.rows()[:3] == rows
        assert table.path.read_bytes().startswith(text)
        assert table.path.read_bytes().count(b"\n") == 4 + number * during_the_run


def test_an_older_state_saved_over_a_run_loses_no_trial(table):
    opened = table.path.read_bytes()
    table.append(row(4))
    table.path.write_bytes(opened)
    assert "changed outside the run" in table.append(row(5))
    assert [line[0] for line in table.path.read_text().splitlines()[1:]] == list("12345")


def test_a_save_in_the_same_clock_tick_as_a_row_is_noticed(table):
    save(table, without_a_row)
    os.utime(table.path, ns=(table.record.stat().st_mtime_ns,) * 2)
    assert "changed outside the run" in table.append(row(4))


def test_a_copy_that_is_gone_or_cannot_be_written_costs_no_trial(table):
    table.path.unlink()
    table.path.mkdir()
    assert "cannot be written" in table.append(row(4))
    table.path.rmdir()
    assert table.append(row(5)) == ""
    assert len(table.rows()) == len(table.path.read_text().splitlines()) - 1 == 5


def test_a_torn_last_line_is_no_row_and_no_edit(table):
    with table.record.open("a") as record:
        record.write('{"trial":"4","sta')
    table.path.write_bytes(table.path.read_bytes()[:-9])
    assert (len(table.rows()), table.mend(), table.append(row(4))) == (3, "", "")
    assert [each["trial"] for each in table.rows()] == list("1234")


@pytest.mark.parametrize("form", EXACT_SAVES)
def test_a_saved_table_with_no_record_goes_on(table, form):
    rows = table.rows()
    table.record.unlink()
    save(table, **SAVES[form])
    assert (table.mend(), table.rows()) == ("", rows)
    table.append(row(4))
    assert table.rows()[:3] == rows


@pytest.mark.parametrize("edit", [without_a_row, column(1, str.upper)])
def test_an_edited_table_with_no_record_is_refused_and_left_alone(table, edit):
    table.record.unlink()
    save(table, edit)
    saved = table.path.read_bytes()
    with pytest.raises(FactorbenchError, match=r"trial [12] is missing, or"):
        table.mend()
    assert table.path.read_bytes() == saved


def test_a_damaged_record_names_the_way_on(table):
    table.record.write_text("{\n")
    with pytest.raises(FactorbenchError, match=r"remove it to go on from trials\.csv"):
        table.rows()
