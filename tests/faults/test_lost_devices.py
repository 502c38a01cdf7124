"""Sensors and generators that hang, drop off, reboot or stay away."""

import shutil

import pytest
from faults.rig import QUEUE, SCORE, SWEPT_DEPTH, TRICKLE, Rig, experiment
from playbook import Project

STEADY, DROPS, HANGS, AWAY, ABSENT = SENSORS = [f"sensor{number}" for number in range(1, 6)]


@pytest.fixture(scope="module")
def night(make_module_lab, tmp_path_factory):
    """The second trial strikes three sensors. Then all are mended, and the same command is given again."""
    rig = Rig(make_module_lab(sensors=5, quotas=(100,)))
    project = Project(tmp_path_factory.mktemp("night"), rig.lab.inventory)
    faults = {DROPS: {2: rig.drop(DROPS, refusals=2)}, HANGS: {2: rig.hang(HANGS)}, AWAY: {2: rig.drop(AWAY)}}
    rig.do(rig.drop(ABSENT) + " || :")
    cycle = f"echo {{{{ inventory_hostname }}}} >>{project.folder}/cycled; {{{{ switch }}}}"
    project.write("power.yml", [{"ansible.builtin.raw": cycle, "delegate_to": "localhost"}])
    project.set_host_variables(
        **{HANGS: {"switch": rig.revive(HANGS), "limit": 3, "late": 6}, AWAY: {"switch": "false", "patience": 2}}
    )
    recovery = {"wait": "{{ patience | default(120) }}", "silence": "{{ late | default(60) }}"}
    definition = experiment(
        rig.script("work", faults),
        workload={"timeout": "{{ limit | default(600) }}"},
        replicates=2,
        recovery=recovery | {"power_cycle": "power.yml"},
    )
    with project.start(definition) as process:
        output = process.communicate()[0]
    first = Project(project.folder / "first", rig.lab.inventory)
    shutil.copytree(project.results, first.results)
    for sensor in (AWAY, ABSENT):
        rig.do(rig.revive(sensor))
    left = rig.on(AWAY, f"cat {QUEUE}")
    return rig, first, (process.returncode, output, left), project, project.run()


def statuses(host):
    return [(trial["status"], trial["fault"]) for trial in host.trials]


@pytest.mark.parametrize("sensor", [DROPS, HANGS])
def test_a_sensor_that_comes_back_loses_one_trial_which_is_made_again(night, sensor):
    host = night[1].host(sensor)
    assert statuses(host) == [("ok", ""), ("failed", "sensor"), *[("ok", "")] * 3]
    assert all(float(trial["score"]) == int(trial["depth"]) for trial in host.ok_trials)
    assert f"under depth={host.trials[1]['depth']}. It came back." in host.log
    assert ("no answer within" in host.log) == (sensor == HANGS)


def test_power_is_cycled_only_where_a_sensor_does_not_come_back_by_itself(night):
    assert sorted((night[3].folder / "cycled").read_text().split()) == [HANGS, AWAY]
    assert f"{AWAY}  The power cycle failed" in night[2][1]


def test_one_that_stays_away_is_set_aside_and_the_others_finish(night):
    _, first, (status, output, _), *_ = night
    assert status == 2, output
    assert [sensor for sensor in SENSORS if (first.host(sensor).path / "verdict.json").exists()] == SENSORS[:3]
    away = first.host(AWAY)
    assert f"under depth={away.trials[1]['depth']}; it did not answer again within 2 s" in away.log
    assert f"{AWAY} could not be put back" in output
    assert f"{ABSENT} cannot be reached" in first.host(ABSENT).log
    assert "The same command resumes this run." in output
    assert (first.runs[0] / "report.html").exists()


def test_a_later_run_resumes_only_those_and_puts_back_the_true_original(night):
    rig, first, (_, _, left), project, output = night
    assert left == first.host(AWAY).trials[1]["depth"]
    assert len(project.runs) == 1
    assert f"An earlier run had left settings changed on {AWAY}" in output
    assert project.host(STEADY).trials == first.host(STEADY).trials
    assert project.host(AWAY).trials[:2] == first.host(AWAY).trials
    assert [len(project.host(sensor).ok_trials) for sensor in SENSORS] == [4] * 5
    assert "Set aside" not in project.host(AWAY).log
    rig.assert_as_found()


def with_generator_faults(rig, steps, **keys):
    """`steps` come before the nth replay, and may change its arguments."""
    real = shutil.which("tcpreplay")
    rig.script("replay", {"generator": steps}, f'exec {real} "$@"')
    (wrapper := rig.folder / "bin/tcpreplay").write_text(
        f'#!/bin/sh\ncase $* in *--pps*) exec replay "$@";; *) exec {real} "$@";; esac\n'
    )
    wrapper.chmod(0o755)
    return experiment(traffic=TRICKLE, preflight=False, **keys) | {"workload": {"type": "none", "collect": SCORE}}


@pytest.mark.long
def test_a_generator_that_fails_is_slow_or_is_lost_and_a_sensor_that_reboots_unseen(make_rig, tmp_path):
    rig = make_rig(1)
    project = Project(tmp_path, rig.lab.inventory)
    steps = {
        1: "echo 'Fatal Error: no buffer space' >&2; exit 1",
        2: 'set -- "${@/#--pps=*/--pps=60}"',
        3: rig.reboot("sensor1"),
        4: rig.drop("generator", refusals=6),
    }
    project.run(with_generator_faults(rig, steps, factors=[SWEPT_DEPTH], replicates=2, repeats=2))
    trials = project.host("sensor1").trials
    assert [trial["fault"] for trial in trials[:4]] == ["generator", "generator", "sensor", "generator"]
    for trial, words in zip(
        trials, ["no buffer space", "missed its rate by -", "it rebooted", "was lost"], strict=False
    ):
        assert words in trial["reason"]
    # The generator was waited for, and the set-up that the reboot undid was made again.
    assert not [trial for trial in trials[4:] if "lost" in trial["reason"]]
    measured = project.host("sensor1").ok_trials
    assert {(trial["depth"], float(trial["score"])) for trial in measured} == {("100", 100), ("200", 200)}
    rig.assert_as_found()


@pytest.mark.long
def test_a_generator_that_stays_away_or_keeps_failing_stops_the_run_clearly(make_rig, tmp_path):
    rig = make_rig(1)
    project = Project(tmp_path, rig.lab.inventory)
    steps = {1: rig.drop("generator"), **dict.fromkeys(range(2, 9), "echo broken >&2; exit 1")}
    output = project.run(with_generator_faults(rig, steps, replicates=4, recovery={"wait": 1}), succeeds=False)
    assert "sensor1 has no verdict: the generator was lost" in output
    assert "port to-sensor1 of generator could not be put back" in output
    assert len(project.host("sensor1").trials) == 1
    assert not list(rig.lab.state_dir("sensor1").glob("*"))

    rig.do(rig.revive("generator"))
    assert "5 trials in a row failed, whatever their levels" in project.run(succeeds=False)
    assert len(project.host("sensor1").trials) == 6
    rig.assert_as_found()
