"""A control host that is suspended, and one machine under two names."""

import os
import signal

import pytest
from faults.rig import QUEUE, SCORE, SWEPT_DEPTH, Rig, await_true, experiment, kill
from playbook import Project


@pytest.fixture(scope="module")
def rig(make_module_lab):
    return Rig(make_module_lab(sensors=2, quotas=(100,)))


def test_devices_put_themselves_back_only_under_a_silent_run_and_no_trial_runs_without_its_level(rig, tmp_path):
    project = Project(tmp_path, rig.lab.inventory)
    # While one sensor's user task sleeps, both have their levels and no request or job at work.
    slow = f"test -e {tmp_path}/slept || {{ touch {tmp_path}/slept; sleep 6; }}"
    project.write("apply.yml", [{"ansible.builtin.raw": slow}])
    project.write("read.yml", [{"ansible.builtin.set_fact": {"current": 1}}])
    controls = [{"name": "slow", "tasks": {"read": "read.yml", "apply": "apply.yml"}, "value": 1}]
    run = rig.script("work", {"sensor1": {n: f"touch {tmp_path}/trial{n}; sleep 1" for n in (1, 3)}})
    original = rig.as_found["sensor1"].split()[0]
    with project.start(experiment(run, controls=controls, recovery={"restore_after": 1})) as process:
        # In the first trial, and in the last one. Each is then made again.
        for lapses, n in enumerate((1, 3)):
            await_true((tmp_path / f"trial{n}").exists, "the trial")
            os.kill(process.pid, signal.SIGSTOP)
            try:
                assert (project.host("sensor1").path / "status.json").read_text().count("put itself back") == lapses
                await_true(lambda: rig.on("sensor1", f"cat {QUEUE}") == original, "the watchdog", 60)
            finally:
                os.kill(process.pid, signal.SIGCONT)
        output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "After trial 1 a device heard nothing" in project.host("sensor1").log
    for sensor in rig.lab.sensors:
        trials = project.host(sensor).trials
        assert sorted((trial["depth"], float(trial["score"])) for trial in trials) == [("100", 100), ("200", 200)]
    rig.assert_as_found()


@pytest.mark.long
def test_one_machine_is_locked_under_any_name_for_what_is_changed_on_it(rig, tmp_path):
    for name in ("shared", "other"):
        (tmp_path / name).write_text("original\n")
    (tmp_path / "link").symlink_to(tmp_path / "shared")
    (tmp_path / "rival").mkdir()
    first = Project(tmp_path, {"one": {"path": str(tmp_path / "shared")}})
    paths = {"two": "link", "three": "other", "four": "other"}
    rival = Project(tmp_path / "rival", {host: {"path": str(tmp_path / name)} for host, name in paths.items()})
    factors = [{"name": "text", "file": "{{ path }}", "levels": ["1", "2"], "condition": True}]
    with first.start(experiment(f"touch {tmp_path}/begun; sleep 900", factors=factors)) as process:
        try:
            await_true(lambda: (tmp_path / "begun").exists() or process.poll(), "the first trial")
            output = rival.run(experiment(SCORE, factors=factors), succeeds=False)
        finally:
            kill(process)
    assert f"'text' on two (also known as one) is in use by another run (process {process.pid} " in output
    assert "are one machine, and both would change 'text'" in output
    assert len(list(rival.results.glob("*/*/*/verdict.json"))) == 1
    # The killed run's change is undone first, and so is not taken for the original.
    rival.run()
    assert [(tmp_path / name).read_text() for name in ("shared", "other")] == ["original\n"] * 2
    assert not first.state.exists()


def test_two_names_for_one_sensor_do_not_share_it(rig, tmp_path):
    project = Project(tmp_path, rig.lab.inventory)
    project.set_host_variables(sensor2={"ansible_host": "sensor1"})
    output = project.run(experiment(factors=[SWEPT_DEPTH]), succeeds=False)
    assert "are one machine, and both would change the sensor" in output
    assert len(list(project.results.glob("*/*/*/trials.csv"))) == 1
    rig.assert_as_found()
