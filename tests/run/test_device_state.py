"""A run belongs to one state of its sensor."""

import os
import shutil

import pytest
from playbook import Project
from run.test_agent import shell

from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import parse
from factorbench.experiment.wiring import Wiring
from factorbench.results.store import HostFolder
from factorbench.run import device_state
from factorbench.run.sensor import Sensor


def experiment(run, **keys):
    workload = {"type": "command", "run": run}
    return {"experiment": "state", "workload": workload, "response": {"metric": "ms", "goal": "minimize"}, **keys}


def install(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def measured(tmp_path, monkeypatch):
    """Gives a sensor whose state is on record, with a trial."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("FACTORBENCH_STATE", str(tmp_path / "state"))
    install(tmp_path / "bench", ":")
    for name in ("app.conf", "site.rules", "out.yml", "log"):
        (tmp_path / name).write_text("threads = 1\n")

    def sensor(run, **keys):
        parsed = parse(experiment(run, **keys), "", tmp_path)
        found = Sensor("pi", "test", parsed, Wiring(), "", (), HostFolder(tmp_path))
        device_state.record(found, device_state.confirm(found, shell, local=False))
        found.folder.trials_table.append({"trial": 1})
        return found

    return sensor


@pytest.mark.parametrize(
    ("name", "counts"), [("bench", True), ("site.rules", True), ("app.conf", True), ("out.yml", False), ("log", False)]
)
def test_programs_and_inputs_count_and_outputs_do_not(measured, tmp_path, name, counts):
    config = {"config": {"path": f"{tmp_path}/app.conf", "key": "threads"}, "value": 2}
    sensor = measured(f"bench -S {tmp_path}/site.rules --log {tmp_path}/log >{tmp_path}/out.yml", controls=[config])
    facts = sensor.facts_file.read_text()
    with (tmp_path / name).open("a") as file:
        file.write("# changed\n")
    if counts:
        with pytest.raises(FactorbenchError, match=f"the content of {tmp_path}/{name}"):
            device_state.confirm(sensor, shell, local=False)
    else:
        device_state.confirm(sensor, shell, local=False)
    assert bool(device_state.why_outdated(sensor.folder)) == counts
    assert sensor.facts_file.read_text() == facts


def test_a_programs_libraries_count(measured):
    assert "libc.so" in measured("sleep 1").facts_file.read_text()


def test_a_level_that_a_killed_run_left_is_no_change(measured, tmp_path):
    sensor = measured("bench", controls=[{"config": {"path": f"{tmp_path}/app.conf", "key": "threads"}, "value": 2}])
    (tmp_path / "app.conf").write_text("threads = 2\n")
    (tmp_path / "state/sensor").mkdir(parents=True)
    assert list(device_state.confirm(sensor, shell, local=False)["checksums"]) == [f"{tmp_path}/bench"]


def test_only_what_both_records_hold_is_compared():
    then = {"kernel": "5.15", "driver": "igb", "versions": {"scapy": "2.4"}}
    now = {"kernel": "5.15", "kernel_build": "#2", "driver": "igc", "versions": {"scapy": "2.5"}, "checksums": {"a": 1}}
    assert device_state.changes(then, now) == ["driver: igb -> igc", "scapy: 2.4 -> 2.5"]


@pytest.mark.slow
def test_after_an_upgrade_a_resume_and_an_extension_start_anew_and_say_why(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    project, uname = Project(tmp_path, {"pi": {}}), shutil.which("uname")

    def boot(release):
        install(tmp_path / "uname", f'[ "$1" = -srm ] && echo Linux {release} || {uname} "$@"')

    boot("5.15")
    project.run(experiment("""echo '{"ms": 5}'""", replicates=1))
    first = project.host("pi")
    (first.path / "status.json").write_text('{"finished": false, "notes": []}')
    boot("6.6")
    assert "pi has changed (kernel: Linux 5.15 -> Linux 6.6)" in project.run()
    assert "kernel: Linux 5.15 -> Linux 6.6" in project.host("pi").log
    boot("6.12")
    assert "kernel: Linux 6.6 -> Linux 6.12" in project.run(extend_trials=2)
    assert (len(project.runs), len(first.trials), first.json("facts.json")["kernel"]) == (3, 1, "Linux 5.15")
