"""Runs that each release left: one that it finished on a lab sensor, and one that was killed after three trials.

Those in `with-records` are from the second release, which keeps a .jsonl record beside each table.
"""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from playbook import Project

from factorbench.cli import main
from factorbench.results.loading import load

FIXTURES = Path(__file__).with_name("fixtures")


def test_the_finished_run_loads():
    run = load(FIXTURES / "finished")
    verdict = run.verdicts["sensor1"]
    assert (verdict.outcome, verdict.best, len(run.trials)) == ("gain", {"buffer": 32768}, 12)
    means = run.trials.query("phase == 'confirm'").groupby("buffer")["loss_pct"].mean()
    assert means.tolist() == pytest.approx([verdict.baseline, verdict.score])
    assert run.samples("sensor1", 12)["rx_packets"].sum() == run.trials["rx_packets"].iloc[-1] == 15_000


@pytest.mark.slow
def test_the_finished_run_reports_and_compares(tmp_path):
    run = str(shutil.copytree(FIXTURES / "finished", tmp_path / "run"))
    assert CliRunner().invoke(main, ["report", run]).exit_code == 0
    page = (tmp_path / "run/report.html").read_text()
    for text in (
        "falls from 77.1 to 0",
        "at 30,000 pps (336 Mbit/s), in trials of 0.5 s",
        "4,375 to 6,508 pps",
        "Inside a trial",
    ):
        assert text in page
    assert 'class="warnings"' not in page
    compared = CliRunner().invoke(main, ["compare", run, str(FIXTURES / "finished")])
    assert (compared.exit_code, compared.output.count("no difference shown")) == (0, 2)
    assert compared.output.count("cannot tell: the search in A and B stopped short") == 2


def test_the_finished_run_with_records_loads_with_its_searches_and_its_soak():
    run = load(FIXTURES / "with-records/finished")
    verdict, record = run.verdicts["sensor1"], run.records["sensor1"]
    assert (verdict.outcome, verdict.best, len(run.trials)) == ("gain", {"buffer": 32768}, 12)
    assert [searched.of for searched in record.rates] == ["baseline", "winner"]
    assert (record.soak.seconds, record.soak.held) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize("unfinished", ["unfinished", "with-records/unfinished"])
def test_the_unfinished_run_resumes_even_after_a_spreadsheet_saved_its_table(tmp_path, unfinished):
    shutil.copytree(FIXTURES / unfinished, tmp_path, dirs_exist_ok=True)
    project = Project(tmp_path, tmp_path / "inventory.yml")
    before, table = project.host("here").trials, project.host("here").path / "trials.csv"
    table.write_bytes(b"\xef\xbb\xbf" + table.read_bytes().replace(b"\n", b"\r"))
    assert "Resuming" in project.run()
    assert len(project.runs) == 1
    trials = project.host("here").trials
    assert [{name: trial[name] for name in before[0]} for trial in trials[:3]] == before
    assert [int(trial["trial"]) for trial in trials] == list(range(1, len(trials) + 1))
    assert project.host("here").verdict["best"] == {"size": 2}
