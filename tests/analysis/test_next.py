"""`best_mean.py --next` against what the playbook ran."""

import json
import shutil

import pytest
from click.testing import CliRunner
from playbook import Project

from factorbench.analysis.best_mean import main

EXPERIMENT = """\
experiment: next
workload:
  type: command
  run: 'echo "{\\"speed\\": $((FACTOR_SIZE * (60 - FACTOR_SIZE) + RANDOM % 9))}"'
response: {metric: speed, goal: maximize}
factors:
  - {name: size, low: 1, high: 4, max: 50}
  - {name: cache, low: off, high: on}
max_trials: 20
"""


@pytest.mark.slow
def test_next_agrees_with_what_the_playbook_then_ran(tmp_path):
    project = Project(tmp_path, {"one": {}})
    project.run(EXPERIMENT)
    host = project.host("one")
    ran, lines = host.trials, (host.path / "trials.csv").read_text().splitlines(keepends=True)
    assert {row["phase"] for row in ran} == {"screen", "move", "confirm"}
    shutil.copy(host.path / "study.json", tmp_path)
    table = tmp_path / "trials.csv"
    for made in range(len(ran) + 1):
        table.write_text("".join(lines[: made + 1]) + "99,a line that is still being writ")
        answer = json.loads(CliRunner().invoke(main, [str(table), "--next", "--json"]).stdout)
        told = [(setup["number"], setup["round"], setup["levels"]) for setup in answer["setups"]]
        assert told == [(int(r["setup"]), int(r["round"]), json.loads(r["planned"])) for r in ran[made:][: len(told)]]
        assert bool(told) == (made < len(ran))
    assert answer["verdict"]["best"] == host.verdict["best"]

    table.write_text("".join(lines).rstrip())
    assert json.loads(CliRunner().invoke(main, [str(table), "--next", "--json"]).stdout) == answer
    (host.path / "trials.csv").write_text("what;a spreadsheet;made of it")
    assert json.loads(CliRunner().invoke(main, [str(host.path / "trials.csv"), "--next", "--json"]).stdout) == answer

    table.write_text("".join(lines[: 1 + sum(row["round"] == "1" for row in ran)]))
    text = CliRunner().invoke(main, [str(table), "--next"]).stdout
    assert text.startswith("Round 1: Screened 4 treatments")
    assert "spread over the ranges" in text


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("{", "damaged"), ("[]", "damaged")])
def test_next_without_the_runs_study_says_what_it_needs(tmp_path, content, cause):
    if content:
        (tmp_path / "study.json").write_text(content)
    result = CliRunner().invoke(main, [str(tmp_path / "trials.csv"), "--next"])
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "sensor's own folder" in result.stderr
