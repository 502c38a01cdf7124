"""The processes that make a run's steps on the control host."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from faults.rig import SCORE, Rig, await_true, experiment, marked_processes
from playbook import Project


@pytest.fixture(scope="module")
def rig(make_module_lab):
    return Rig(make_module_lab(sensors=2, quotas=(100,)))


def test_a_hung_sensor_leaves_the_only_other_one_to_finish_and_each_is_reached_at_its_own_address(rig, tmp_path):
    project = Project(tmp_path, rig.lab.inventory)
    project.set_host_variables(**{name: {"ansible_host": "{{ inventory_hostname }}"} for name in rig.lab.sensors})
    run = rig.script("hangs", {"sensor2": {2: rig.hang("sensor2")}})
    with project.start(experiment(run, replicates=2)) as process:
        try:
            await_true(lambda: list(project.results.glob("*/*/sensor1/verdict.json")) or process.poll(), "a verdict")
            assert len(project.host("sensor2").trials) == 1
        finally:
            rig.do(rig.revive("sensor2"))
        output = process.communicate()[0]
    assert process.returncode == 0, output
    for sensor in rig.lab.sensors:
        trials = project.host(sensor).ok_trials
        assert sorted((int(t["depth"]), float(t["score"])) for t in trials) == [(100, 100)] * 2 + [(200, 200)] * 2
    rig.assert_as_found()


def note_session(folder):
    return f"ps -o sid= -p $$ >>{folder}/${{FACTORBENCH_STATE##*/}}; {SCORE}"


def test_one_session_serves_all_trials_and_one_that_is_dropped_between_them_costs_none(rig, tmp_path):
    project = Project(tmp_path, rig.lab.inventory)
    is_idle = f"[[ $(cat {project.results}/*/*/sensor2/trials.jsonl | wc -l) == 2 ]]"
    drop = f"until {is_idle}; do sleep 0.05; done; kill $(ps -o pid= --ppid $(tail -n 1 {tmp_path}/sensor2))"
    project.run(experiment(rig.script("drops", {"sensor1": {2: drop}}, note_session(tmp_path)), replicates=2))
    assert len(set((tmp_path / "sensor1").read_text().split())) == 1
    first, second, third, fourth = (tmp_path / "sensor2").read_text().split()
    assert first == second != third == fourth
    assert [trial["status"] for trial in project.host("sensor2").trials] == ["ok"] * 4
    rig.assert_as_found()


def test_a_workload_gets_a_new_login_after_the_users_tasks(rig, tmp_path):
    project = Project(tmp_path, rig.lab.inventory)
    project.write("read.yml", [{"ansible.builtin.set_fact": {"current": 1}}])
    project.write("apply.yml", [{"ansible.builtin.raw": "true"}])
    controls = [{"name": "limits", "tasks": {"read": "read.yml", "apply": "apply.yml"}, "value": 1}]
    project.run(experiment(note_session(tmp_path), controls=controls))
    assert len(set((tmp_path / "sensor1").read_text().split())) == 2


def test_when_they_are_killed_the_run_says_so_and_puts_the_devices_back(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("RESIDENTS_OF", str(tmp_path))
    project = Project(tmp_path, rig.lab.inventory)
    with project.start(experiment(f"touch {tmp_path}/begun; sleep 900")) as process:
        await_true(lambda: (tmp_path / "begun").exists() or process.poll(), "the first trial")
        for pid, command in marked_processes(f"RESIDENTS_OF={tmp_path}").items():
            with suppress(OSError):
                parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
                # Neither the playbook nor the worker of its present task.
                if "ansible-playbook" in command and process.pid not in (pid, int(parent)):
                    os.kill(pid, signal.SIGKILL)
        output = process.communicate()[0]
    assert process.returncode == 2, output
    assert "A process of the run was ended" in output
    assert "Traceback" not in output
    rig.assert_as_found()
