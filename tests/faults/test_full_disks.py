"""A full disk at either end. Each is a small tmpfs."""

from contextlib import ExitStack

import pytest
from faults.rig import SWEPT_DEPTH, await_true, experiment, kill, knob_factor
from playbook import Project


def fill(folder):
    """Bounded, should the folder ever lie on the real disk."""
    return f"head -c 16M /dev/zero >{folder}/filler 2>/dev/null"


@pytest.mark.long
def test_a_full_capture_folder_fails_the_trial_and_is_emptied(make_rig, tmp_path):
    rig = make_rig(1)
    project = Project(tmp_path, rig.lab.inventory)
    definition = {
        "experiment": "captures",
        "workload": {"type": "tcpdump", "data_dir": str(tmp_path / "captures")},
        "traffic": {"type": "tcpreplay", "pps": 100, "seconds": 0.5, "size": 1500},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "snaplen", "option": "snaplen", "levels": [64, 1500], "condition": True}],
        "replicates": 1,
    }
    with rig.small_disk(tmp_path / "captures", 32) as captures:
        project.run(definition)
        assert not list(captures.iterdir())
    outcomes = {(trial["snaplen"], trial["fault"]) for trial in project.host("sensor1").trials}
    assert outcomes - {("64", "generator"), ("1500", "generator")} == {("64", ""), ("1500", "disk")}
    assert "the sensor's disk is full" in project.host("sensor1").log


@pytest.mark.long
def test_a_full_state_folder_is_named_and_the_sensor_is_still_put_back(make_rig, tmp_path):
    rig = make_rig(3)
    lab, project = rig.lab, Project(tmp_path, rig.lab.inventory)
    with ExitStack() as disks:
        states = [disks.enter_context(rig.small_disk(lab.state_dir(sensor), 512)) for sensor in lab.sensors]
        # Full for good from the first trial, full of the trial's own files, and full from the start.
        steps = {"sensor1": {1: fill(states[0])}, "sensor2": {1: fill("$FACTORBENCH_SCRATCH")}}
        rig.do(fill(states[2]) + " || :")
        output = project.run(experiment(rig.script("work", steps), recovery={"wait": 1}), succeeds=False)
        for sensor in ("sensor1", "sensor2"):
            assert project.host(sensor).trials[0]["fault"] == "disk"
        assert {trial["fault"] for trial in project.host("sensor1").trials} <= {"disk", ""}
        assert len(project.host("sensor2").ok_trials) == 2
        assert "sensor3 has no verdict" in output
        assert "disk is full" in project.host("sensor3").log
        for state in states:
            (state / "filler").unlink(missing_ok=True)
        rig.assert_as_found()


def test_restore_works_on_a_disk_that_the_killed_run_filled(make_rig, tmp_path):
    rig = make_rig(1)
    project = Project(tmp_path, rig.lab.inventory)
    run = f"{fill('$FACTORBENCH_SCRATCH')}; touch {tmp_path}/full; sleep 900"
    with rig.small_disk(rig.lab.state_dir("sensor1"), 512):
        with project.start(experiment(run)) as process:
            await_true((tmp_path / "full").exists, "the disk to fill")
            kill(process)
        project.run(playbook="restore")
        rig.assert_as_found()


@pytest.mark.long
def test_a_full_control_host_stops_the_run_puts_devices_back_and_loses_nothing(make_rig, tmp_path):
    rig = make_rig(2)
    # The results and Ansible's own temporary folder share it, as they do in a home folder.
    with rig.small_disk(tmp_path / "home", 8192) as home:
        project = Project(home, rig.lab.inventory)
        for sensor in rig.lab.sensors:
            (tmp_path / f"{sensor}.knob").write_text("7")
        run = rig.script("work", {"sensor1": {2: fill(home)}})
        factors = [SWEPT_DEPTH, knob_factor(project, condition=True)]
        output = project.run(experiment(run, factors=factors, knobs=str(tmp_path)), succeeds=False)
        assert "No space left on device" in output
        assert "resumes" in output
        assert [(tmp_path / f"{sensor}.knob").read_text() for sensor in rig.lab.sensors] == ["7", "7"]
        rig.assert_as_found()

        before = project.host("sensor1").trials
        (home / "filler").unlink()
        project.run()
        assert len(project.runs) == 1
        assert project.host("sensor1").trials[:1] == before
        for sensor in rig.lab.sensors:
            assert sorted(trial["code"] for trial in project.host(sensor).trials) == ["A", "AB", "B", "N"]
