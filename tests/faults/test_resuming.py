"""Which changes start a new run, and what a pause does to one that is resumed."""

import csv
import json
import os
import signal
from datetime import datetime, timedelta

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from faults.rig import await_true
from playbook import Project

from factorbench.device import owner
from factorbench.errors import FactorbenchError
from factorbench.experiment.loading import Definition
from factorbench.results.inheritance import newest_result
from factorbench.run.preflight import opening
from factorbench.run.state import SensorRun

DEFINITION = """\
experiment: same
workload: {type: command, run: "sh work/score.sh {{ model }} {{ api_token }}", files: [work]}
response: {metric: score, goal: maximize}
mount: /mnt
factors:
  - {name: size, low: 1, high: 2}
  - {name: knob, tasks: {read: read.yml, apply: apply.yml}, low: 1, high: 2}
"""
FILES = {"vars.yml": DEFINITION, "work/score.sh": "echo", "read.yml": "[]", "apply.yml": "- raw: ls {{ mount }}"}
INVENTORY = {"model": "small", "api_token": "first-token"}


def open_run(folder, files=(), variables=(), hosts=("one",)):
    """The playbook's first two steps. The run stays unfinished."""
    (folder / "work").mkdir(exist_ok=True)
    for name, text in (FILES | dict(files)).items():
        (folder / name).write_text(text)
    known = INVENTORY | dict(variables) | {"inventory_dir": str(folder), "hostvars": {"localhost": {}}}
    loader = DataLoader()
    definitions = [
        Definition(known | {"inventory_hostname": host}, loader, Templar(loader), newest_result) for host in hosts
    ]
    sensors = [SensorRun(opening.load(definition, "over")) for definition in definitions]
    return opening.open_run(sensors, definitions[0]).split()[0]


@pytest.mark.parametrize(
    ("files", "variables", "outcome"),
    [
        ({"vars.yml": "# Tuesday's try\n" + DEFINITION.replace("low: 1, high: 2", "high: 2,  low: 1")}, {}, "Resuming"),
        ({"vars.yml": DEFINITION + "recovery: {wait: 900}\nseed: 1\n"}, {}, "Resuming"),
        ({}, {"api_token": "second-token", "unused": 1}, "Resuming"),
        ({"vars.yml": DEFINITION.replace("high: 2", "high: 3")}, {}, "Starting"),
        ({"vars.yml": DEFINITION + "seed: 2\n"}, {}, "Starting"),
        ({"vars.yml": DEFINITION.replace("/mnt", "/srv")}, {}, "Starting"),
        ({}, {"model": "large"}, "Starting"),
        ({}, {"data_dir": "/srv"}, "Starting"),
        ({"work/score.sh": "echo 2"}, {}, "Starting"),
        ({"work/more.txt": ""}, {}, "Starting"),
        ({"read.yml": "- raw: id"}, {}, "Starting"),
    ],
)
def test_only_what_shapes_a_trial_starts_a_new_run(tmp_path, files, variables, outcome):
    assert open_run(tmp_path) == "Starting"
    assert open_run(tmp_path, files, variables) == outcome
    assert len(list(tmp_path.glob("results/same/*/one"))) == 1 + (outcome == "Starting")


def test_a_kill_while_the_folder_is_made_leaves_no_second_run(tmp_path):
    open_run(tmp_path)
    (run,) = tmp_path.glob("results/same/2*")
    run.rename(run.with_name(".draft"))
    assert open_run(tmp_path) == "Starting"
    assert len([path for path in run.parent.iterdir() if path.is_dir()]) == 1


@pytest.mark.parametrize("hosts", [("..",), ("a/b", "a_b"), ("report.html",)])
def test_a_host_whose_folder_would_be_anothers_is_refused(tmp_path, hosts):
    with pytest.raises(FactorbenchError, match="Rename the host"):
        open_run(tmp_path, hosts=hosts)


def test_a_results_lock_from_another_machine_holds_until_its_lease_ends(tmp_path):
    owner.lock_folder(tmp_path, "77 laptop 0123 boot 5")
    with pytest.raises(FactorbenchError, match="process 77 on laptop"):
        owner.lock_folder(tmp_path, "ours")
    owner.renew_folder(tmp_path, -1)
    owner.lock_folder(tmp_path, "ours")
    assert (tmp_path / ".lock").read_text() == "ours"


@pytest.mark.usefixtures("ctrl_c")
def test_a_long_pause_starts_a_new_block_and_a_short_one_does_not(tmp_path):
    project = Project(tmp_path, {"brief": {}, "long": {}})
    # The second trial of each host waits until it is killed.
    count = f"{tmp_path}/{{{{ inventory_hostname }}}}.count"
    run = f"""echo >>{count}; [ $(wc -l <{count}) != 2 ] || sleep 900; echo '{{"score": 1}}'"""
    definition = {
        "experiment": "pause",
        "workload": {"type": "command", "run": run},
        "response": {"metric": "score", "goal": "maximize"},
        "factors": [{"name": "size", "levels": [1, 2, 3], "condition": True}],
        "replicates": 1,
    }
    with project.start(definition) as process:
        await_true(lambda: [file.read_text() for file in tmp_path.glob("*.count")] == ["\n\n"] * 2, "the second trials")
        os.killpg(process.pid, signal.SIGINT)
        assert "The same command resumes the run" in process.communicate()[0]
    assert process.returncode == 99
    assert not project.state.exists()
    (first,) = project.host("long").trials
    first["started"] = (datetime.fromisoformat(first["started"]) - timedelta(hours=2)).isoformat()
    with (project.host("long").path / "trials.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([first, first.values()])
    (project.host("long").path / "trials.jsonl").unlink()
    project.write("vars.yml", "# Resumed the next morning.\n" + json.dumps(definition))
    project.run()

    assert len(project.runs) == 1
    assert [trial["block"] for trial in project.host("brief").trials] == ["1", "1", "1"]
    assert [trial["block"] for trial in project.host("long").trials] == ["1", "2", "2"]
    assert "a new block began with trial 2" in project.host("long").log
