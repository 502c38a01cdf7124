"""`run --extend` through the playbook."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from playbook import Project

from factorbench.analysis.best_mean import main

UNFINISHED = Path(__file__).parents[1] / "results/fixtures/unfinished"


@pytest.mark.slow
def test_a_run_that_the_first_release_began_is_extended_once_it_is_finished(tmp_path):
    shutil.copytree(UNFINISHED, tmp_path, dirs_exist_ok=True)
    project = Project(tmp_path, tmp_path / "inventory.yml")
    assert "is not finished on here" in project.run(succeeds=False, extend_trials=8)
    project.run()
    host = project.host("here")
    before, verdict = host.trials, host.verdict

    assert "Extending" in project.run(extend_trials=8)
    assert len(project.runs) == 1
    assert host.trials[: len(before)] == before
    assert host.verdict["trials"] == len(host.trials) == len(before) + 8
    assert (host.verdict["best"], host.verdict["confidence"]) == (verdict["best"], 0.9875)
    assert host.json("earlier-1/verdict.json") == verdict
    assert (host.path / "earlier-1/settings/vars.yml").exists()
    assert (host.path / "settings/vars.yml").exists()
    assert "is kept in earlier-1/" in host.log
    told = json.loads(CliRunner().invoke(main, [str(host.path / "trials.csv"), "--next", "--json"]).stdout)
    assert told["verdict"]["gain_interval"] == host.verdict["gain_interval"]
