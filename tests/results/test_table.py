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
SAVES = EXACT_SAVES | {
    "dates": {"change": column(5, lambda cell: "1/5/26 10:00")},
    "capitals": {"change": column(3, str.upper)},
    "fewer digits": {"change": column(4, lambda cell: f"{float(cell):.5E}")},
}
EDITS = {
    "its rows number 2, not 3": lambda lines: [*lines[:2], *lines[3:]],
    "row 1 has '0.14' for loss_pct": column(4, lambda cell: cell[:4]),
    "row 1 has '3' for trial": lambda lines: [lines[0], *reversed(lines[1:])],
    "it has a new column 'mine'": lambda lines: [[*line, "mine"] for line in lines],
    "it lacks the column 'trial'": lambda lines: [line[1:] for line in lines],
}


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
def test_a_spreadsheets_save_changes_nothing(table, form, during_the_run):
    rows, text = table.rows(), table.path.read_bytes()
    save(table, **SAVES[form])
    assert (table.append(row(4)) if during_the_run else table.mend()) == ""
    assert table.rows()[:3] == rows
    assert table.path.read_bytes().startswith(text)
    assert table.path.read_bytes().count(b"\n") == 4 + during_the_run
    assert table.kept_copies() == []


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_kept_and_named(table, edit):
    rows, text = table.rows(), table.path.read_bytes()
    for name in ("trials.edited-1.csv", "trials.edited-2.csv"):
        save(table, EDITS[edit])
        edited = table.path.read_bytes()
        told = table.mend()
        assert edit in told
        assert name in told
        assert table.path.with_name(name).read_bytes() == edited
        assert (table.rows(), table.path.read_bytes()) == (rows, text)


def test_an_older_state_saved_over_a_run_loses_no_trial(table):
    opened = table.path.read_bytes()
    table.append(row(4))
    table.path.write_bytes(opened)
    assert "its rows number 3, not 4" in table.append(row(5))
    assert [line[0] for line in table.path.read_text().splitlines()[1:]] == list("12345")


def test_a_save_in_the_same_clock_tick_as_a_row_is_noticed(table):
    save(table, EDITS["its rows number 2, not 3"])
    os.utime(table.path, ns=(table.record.stat().st_mtime_ns,) * 2)
    assert "its rows number 2, not 3" in table.append(row(4))


def test_a_copy_that_is_gone_or_cannot_be_written_costs_no_trial(table):
    table.path.unlink()
    table.path.mkdir()
    assert "cannot be written" in table.append(row(4))
    table.path.rmdir()
    assert table.append(row(5)) == ""
    assert len(table.rows()) == len(table.path.read_text().splitlines()) - 1 == 5


def test_a_torn_last_line_is_no_row_and_no_edit(table):
    for path, torn in ((table.record, '{"trial":"4","sta'), (table.path, '4,ok,,true,0.5,2026,"{""gro')):
        with path.open("a") as file:
            file.write(torn)
    assert (len(table.rows()), table.mend(), table.append(row(4))) == (3, "", "")
    assert [each["trial"] for each in table.rows()] == list("1234")


@pytest.mark.parametrize("form", EXACT_SAVES)
def test_a_saved_table_with_no_record_goes_on(table, form):
    rows = table.rows()
    table.record.unlink()
    save(table, **SAVES[form])
    assert (table.mend(), table.rows()) == ("", rows)
    assert table.append(row(4)) == ""
    assert table.rows()[:3] == rows


@pytest.mark.parametrize("edit", [EDITS["its rows number 2, not 3"], column(1, str.upper)])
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
