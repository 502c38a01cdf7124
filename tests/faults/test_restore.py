"""What holds and frees a device, and what happens on it once the control host is gone."""

import re
import shutil
import time

import pytest
from faults.rig import QUEUE, SWEPT_DEPTH, TTL, Rig, await_true, experiment, kill, knob_factor
from playbook import Project

ORIGINAL = "it's {{ 6 * 7 }} $(id)"


def held_up(rig, project, **more):
    """An experiment whose first trial on each sensor goes on until it is ended."""
    for sensor in rig.lab.sensors:
        project.write(f"{sensor}.knob", ORIGINAL)
    run = rig.script("work", {sensor: {1: "sleep 900"} for sensor in rig.lab.sensors})
    knob = knob_factor(project, condition=True)
    return experiment(run, factors=[SWEPT_DEPTH, knob], knobs=str(project.folder), **more)


def is_running(rig, host, program):
    return any(job.startswith(program) for job in rig.jobs(host))


@pytest.mark.long
def test_a_second_run_is_refused_and_restore_undoes_a_killed_one(make_rig, tmp_path):
    rig = make_rig(3)
    project, rival = Project(tmp_path, rig.lab.inventory), Project(tmp_path / "rival", rig.lab.inventory)
    rival.folder.mkdir()
    # One port for all: by name for the first run, and by MAC address for its rival.
    project.set_host_variables(sensor2={"send_interface": "to-sensor1"})
    rival.set_host_variables(sensor3={"send_interface": rig.lab.layout.links[0].near.mac})
    controls = [{"sysctl": "net.ipv4.ip_default_ttl", "value": 9, "device": "generator"}]
    traffic = {"type": "tcpreplay", "pps": 20, "seconds": 600}
    definition = held_up(rig, project, traffic=traffic, controls=controls)
    with project.start(definition, "-l", "sensor1,sensor2") as process:
        try:
            await_true(lambda: is_running(rig, "generator", "tcpreplay -"), "the traffic")
            holder = f"is in use by another run (process {process.pid} on "
            assert f"{project.results}/faults {holder}" in project.run(None, "-l", "sensor3", succeeds=False)
            output = rival.run(experiment(traffic=traffic), "-l", "sensor1,sensor3", succeeds=False)
            assert f"sensor1 {holder}" in output
            assert f"of generator {holder}" in output
            assert f"sensor1 {holder}" in project.run(None, "-l", "sensor1", playbook="restore", succeeds=False)
            assert is_running(rig, "generator", "tcpreplay -")
        finally:
            kill(process)
    assert rig.on("generator", f"cat {TTL}") == "9"
    assert (tmp_path / "sensor1.knob").read_text() != ORIGINAL

    # A sensor that is away keeps neither its generator nor the others from being put back.
    rig.do(rig.drop("sensor1"))
    assert "sensor1 cannot be reached" in project.run(playbook="restore", succeeds=False)
    assert not is_running(rig, "generator", "tcpreplay -")
    assert (tmp_path / "sensor2.knob").read_text() == ORIGINAL

    # As if the run had come from another machine, which alone could tell that it is over.
    rig.do(rig.revive("sensor1"))
    (rig.lab.state_dir("sensor1") / "sensor/owner").write_text("77 laptop 0123 boot 5\n")
    assert "restore_take_over=true" in project.run(None, "-l", "sensor1", playbook="restore", succeeds=False)
    project.run(None, "-l", "sensor1", "-e", "restore_take_over=true", playbook="restore")
    assert (tmp_path / "sensor1.knob").read_text() == ORIGINAL
    rig.assert_as_found()


@pytest.mark.long
def test_the_next_run_puts_back_the_originals_and_never_takes_a_changed_value_for_one(make_rig, tmp_path):
    rig = make_rig(2)
    project = Project(tmp_path, rig.lab.inventory)
    definition = held_up(rig, project, design={"treatments": ["AB"]})
    with project.start(definition) as process:
        await_true(lambda: all(is_running(rig, sensor, "sleep") for sensor in rig.lab.sensors), "the workloads")
        kill(process)
    assert rig.on("sensor1", f"cat {QUEUE}") != rig.as_found["sensor1"].split()[0]
    lease = rig.lab.state_dir("sensor2") / "sensor"
    (lease / "owner").write_text("77 laptop 0123 boot 5\n")
    (lease / "expires").write_text(f"{int(time.time()) - 1}\n")

    # Another experiment cannot undo what these tasks did, and must not measure on top of it.
    output = project.run(experiment(), "-l", "sensor1", succeeds=False)
    assert re.search(r"an earlier run left sensor1 changed by \S+/apply.yml", output)
    assert not list(project.runs[-1].glob("*/trials.csv"))

    project.run(definition)
    assert [(tmp_path / f"{sensor}.knob").read_text() for sensor in rig.lab.sensors] == [ORIGINAL] * 2
    rig.assert_as_found()


@pytest.fixture(scope="module")
def abandoned(make_module_lab, tmp_path_factory):
    """The control host vanishes while a stuck generator sends, and a command that ignores SIGTERM runs."""
    rig = Rig(make_module_lab(sensors=1, quotas=(100,)))
    project = Project(tmp_path_factory.mktemp("abandoned"), rig.lab.inventory)
    real = shutil.which("tcpreplay")
    rig.script("tcpreplay", {}, f'[[ $* != *--pps* ]] || set -- "${{@/#--pps=*/--pps=0.01}}"; exec {real} "$@"')
    run = "trap '' TERM; setsid sleep 901 & echo ready; sleep 900"
    workload = {"ready": "ready", "ready_timeout": 5, "drain": 0.1}
    traffic = {"type": "tcpreplay", "pps": 50, "seconds": 0.1}
    with project.start(experiment(run, workload=workload, traffic=traffic, recovery={"restore_after": 1})) as process:
        await_true(lambda: any("--pps=0.01" in job for job in rig.jobs("generator")), "the traffic")
        kill(process)
    return rig


@pytest.mark.long
def test_traffic_and_workloads_stop_and_the_devices_put_themselves_back(abandoned):
    assert is_running(abandoned, "sensor1", "sleep 901")
    assert abandoned.settings() != abandoned.as_found
    await_true(lambda: not any(map(abandoned.jobs, abandoned.hosts)), "the deadlines")
    abandoned.assert_as_found()
