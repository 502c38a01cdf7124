"""Each sensor goes at its own pace, and a run also finishes where Ansible keeps them waiting for each other."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from faults.rig import SCORE, TRICKLE, Rig, await_true, experiment, marked_processes
from playbook import CHECKOUT, Project

from factorbench.device import owner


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


def test_a_sensor_soaks_and_has_its_log_while_another_is_still_in_its_first_trial(tmp_path):
    waits = {"quick": ":", "slow": f"until ls {tmp_path}/results/*/*/quick/final.log; do sleep 0.1; done"}
    project = Project(tmp_path, {name: {"first": command} for name, command in waits.items()})
    project.run(experiment("{{ first }}; " + SCORE, factors=(), workload={"timeout": 170}, soak=1))
    assert project.host("quick").verdict["sustained"]["held"]
    assert [trial["status"] for trial in project.host("slow").trials] == ["ok"]


def own_play(project, monkeypatch, **keywords):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(CHECKOUT / "playbooks/collections"))
    play = {"hosts": "sensors", "gather_facts": False, "roles": ["factorbench.bench.benchmark"], **keywords}
    return os.path.relpath(project.write("own.yml", [play]).with_suffix(""), CHECKOUT / "playbooks")


@pytest.mark.parametrize("way", ["one fork", "linear"])
def test_a_pool_on_one_port_finishes_where_a_waiting_task_would_block_the_other_board(rig, tmp_path, monkeypatch, way):
    project = Project(tmp_path, rig.lab.inventory)
    # Whatever is sent for either sensor arrives at the first.
    project.set_host_variables(sensor1={"pool": "both"}, sensor2={"pool": "both", "send_interface": "to-sensor1"})
    definition = experiment(traffic=TRICKLE, preflight=False, replicates=2)
    definition["workload"] = {"type": "none", "collect": SCORE}
    if way == "linear":
        project.run(definition, playbook=own_play(project, monkeypatch))
    else:
        assert "add --forks 2" in project.run(definition, "--forks", "1")
    trials = project.host("both").ok_trials
    assert sorted(trial["setup"] for trial in trials) == ["1", "2", "3", "4"]
    assert {(trial["sensor"], trial["rx_packets"]) for trial in trials} == {("sensor1", "50"), ("sensor2", "0")}
    rig.assert_as_found()


def test_the_role_names_the_strategy_that_it_cannot_open_a_run_under(tmp_path, monkeypatch):
    project = Project(tmp_path, {"one": {}, "two": {}})
    output = project.run(
        experiment(factors=()), playbook=own_play(project, monkeypatch, strategy="free"), succeeds=False
    )
    assert "strategy: free: this role needs the linear strategy" in output
    assert not project.results.exists()


def test_a_run_whose_heartbeats_are_killed_still_finishes_and_puts_the_devices_back(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("PROCESSES_OF", str(tmp_path))
    project = Project(tmp_path, rig.lab.inventory)
    run = f"touch {tmp_path}/begun; until [ -e {tmp_path}/killed ]; do sleep 0.05; done; {SCORE}"
    with project.start(experiment(run)) as process:
        await_true(lambda: (tmp_path / "begun").exists() or process.poll(), "the first trial")
        killed = []
        for pid, command in marked_processes(f"PROCESSES_OF={tmp_path}").items():
            with suppress(OSError):
                parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
                # Neither the playbook nor the worker of a task, nor an SSH that a worker is just starting.
                if "ansible-playbook" in command and process.pid != pid and not is_of(process, parent):
                    os.kill(pid, signal.SIGKILL)
                    killed.append(pid)
        (tmp_path / "killed").touch()
        output = process.communicate()[0]
    assert (process.returncode, len(killed)) == (0, 2), output
    rig.assert_as_found()


def is_of(playbook, pid):
    return int(pid) == playbook.pid or int(pid) in owner.children(playbook.pid)
