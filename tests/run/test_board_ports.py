"""Whole runs on a lab sensor whose port has a stand-in for a board's driver."""

import pytest
from playbook import Project
from settings.drivers.ethtool import BOARDS
from settings.drivers.port import Port

SENSOR = "sensor1"
EXPERIMENT = {
    "experiment": "port",
    "workload": {"type": "command", "run": """echo '{"speed": 1}'"""},
    "response": {"metric": "speed", "goal": "maximize"},
    "replicates": 1,
}
NO_PAUSE = [{"ethtool": "pause.rx", "value": False}, {"ethtool": "pause.tx", "value": False}]


@pytest.fixture
def plug(lab, tmp_path):
    """Whatever the run does, the port must end as it was found."""
    ports = []

    def plug(driver):
        project = Project(tmp_path, lab.inventory)
        ports.append(Port(tmp_path, driver))
        ports[0].plug_into(project, SENSOR)
        return project

    yield plug
    assert ports[0].registers == ports[0].as_found


def knobs(*names):
    return [{"knob": name} for name in names]


def test_a_knob_keeps_to_the_range_that_a_pi_5_takes(plug):
    project = plug("macb")
    project.run(EXPERIMENT | {"factors": knobs("rx_usecs", "rx_ring"), "max_trials": 10}, "-l", SENSOR)
    host = project.host(SENSOR)
    assert host.trials == host.ok_trials and "'rx_usecs' stays between 49 and 200" in host.log
    assert {trial["rx_usecs"] for trial in host.trials} >= {"49", "200"}
    assert host.json("experiment.json")["experiment"]["factors"][0]["max"] == 200


@pytest.mark.parametrize(
    ("driver", "keys", "words"),
    [
        pytest.param("bcmgenet", {"factors": knobs("rx_usecs")}, "every packet raises an", marks=pytest.mark.long),
        pytest.param("nvethernet", {"factors": knobs("rx_usecs")}, "while the port is down", marks=pytest.mark.long),
        ("deaf", {"controls": NO_PAUSE}, "the control 'pause.rx' did not take"),
        pytest.param("deaf", {"factors": knobs("eee")}, "holds on at each of its levels", marks=pytest.mark.long),
        pytest.param(
            "r8168",
            {"controls": [NO_PAUSE[0], NO_PAUSE[1] | {"value": True}]},
            "did not take",
            marks=pytest.mark.long,
            id="one control undoes another",
        ),
    ],
)
def test_what_would_measure_nothing_or_hide_loss_is_found_before_the_first_trial(plug, driver, keys, words):
    project = plug(driver)
    assert words in project.run(EXPERIMENT | keys, "-l", SENSOR, succeeds=False)
    assert not (project.host(SENSOR).path / "trials.csv").exists()


@pytest.mark.long
def test_a_control_that_did_not_take_is_no_part_of_the_run(plug):
    project = plug("deaf")
    project.run(EXPERIMENT | {"controls": [{"ethtool": "eee", "value": False}]}, "-l", SENSOR)
    assert "the device holds on" in project.host(SENSOR).json("experiment.json")["left_out_controls"]["0"]


@pytest.mark.long
@pytest.mark.parametrize("driver", BOARDS)
def test_the_suggested_experiment_runs_with_no_failed_trial(plug, driver):
    project = plug(driver)
    request = {"suggest_workload": "tcpdump", "suggest_output": str(project.vars_file)}
    project.run(None, "-l", SENSOR, playbook="suggest", **request)
    expected = {"bcmgenet": {"rx_usecs", "rx_frames"}, "macb": {"rx_usecs", "rx_ring"}, "lan78xx": set()}
    project.run(None, "-l", SENSOR)
    host = project.host(SENSOR)
    assert {"rx_usecs", "rx_frames", "rx_ring"} & host.trials[0].keys() == expected.get(driver, {"rx_ring"})
    assert [trial["reason"] for trial in host.trials if trial["status"] != "ok"] == []
