"""`replay_on_board` on a lab sensor, whose cable and generator go unused."""

import os

import pytest
import yaml
from playbook import Project, on

from factorbench.run.preflight.on_board import share_cpus

PORTS = "ip -o link show | cut -d' ' -f2,3; cat /sys/class/net/cap0/statistics/rx_packets"
ON_BOARD = {"replay_on_board": True, "send_interface": None, "line_pps_limit": None}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(sensors=1, quotas=(100,))


@pytest.fixture(scope="module")
def replayed(lab, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("on_board"), lab.inventory)
    project.set_host_variables(sensor1=ON_BOARD)
    count = 'cat "/sys/class/net/$FACTORBENCH_INTERFACE/statistics/rx_packets"'
    report = f'echo "{{\\"processed\\": $(($({count}) - before)), \\"cpus\\": $(nproc)}}"'
    run = f"before=$({count}); trap '{report}; exit' TERM; echo up; sleep 60 & wait"
    experiment = {
        "experiment": "alone",
        "workload": {"type": "command", "run": run, "ready": "up"},
        "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 0.5},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"knob": "gro"}, {"name": "mode", "levels": ["a", "b"], "condition": True}],
        "controls": [{"device": "generator", "ethtool": "features.tx", "value": False}],
        "replicates": 1,
        "preflight": False,
    }
    before = on(lab, "sensor1", PORTS)
    project.run(experiment)
    return project.host("sensor1"), before, on(lab, "sensor1", PORTS)


def test_every_packet_arrives_and_none_at_the_real_port_and_no_interface_stays(replayed):
    host, before, after = replayed
    assert [(trial["sent"], trial["processed"]) for trial in host.trials] == [("500", "500")] * 2
    assert after == before


def test_the_workload_leaves_the_generator_a_core(replayed):
    assert {int(trial["cpus"]) for trial in replayed[0].trials} == {max(1, len(os.sched_getaffinity(0)) - 1)}


def test_the_card_is_left_out_and_the_verdict_says_so(replayed):
    host = replayed[0]
    assert "network card is not in the packets' path" in host.json("experiment.json")["left_out"]["gro"]
    assert host.verdict["unmeasured"] in host.log
    assert host.json("facts.json")["interface"] == "cap0"


def test_no_thread_is_pinned_beside_the_generator(lab, tmp_path):
    project = Project(tmp_path, lab.inventory)
    project.set_host_variables(sensor1=ON_BOARD)
    experiment = {
        "experiment": "pinned",
        "workload": {"type": "suricata", "rule_count": 1},
        "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 0.5},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"knob": "pinned_threads"}, {"name": "rate", "traffic": "pps", "levels": [1000, 2000]}],
        "replicates": 1,
        "preflight": False,
    }
    project.run(experiment)
    assert "generator's core" in project.host("sensor1").json("experiment.json")["left_out"]["pinned_threads"]


def test_suggest_offers_no_knob_of_the_card_and_leaves_no_interface(lab, tmp_path):
    project = Project(tmp_path, lab.inventory)
    project.set_host_variables(sensor1=ON_BOARD | {"line_pps_limit": 2000})
    before = on(lab, "sensor1", PORTS)
    request = {"suggest_workload": "suricata", "suggest_output": "vars.yml", "rate_search": {"max_trials": 4}}
    output = project.run(playbook="suggest", **request)
    knobs = {factor["knob"] for factor in yaml.safe_load(project.vars_file.read_text())["factors"]}
    assert "pending_packets" in knobs and not knobs & {"rps", "cpus", "rx_ring"}
    assert "network card is not in the packets' path" in output
    assert on(lab, "sensor1", PORTS) == before


@pytest.mark.parametrize(
    ("allowed", "pinnings", "shares"),
    [
        ("0-3", [None], ("0", "1-3")),
        ("0,3-5", ["0,3", "0,3-5"], ("4", "0,3,5")),
        ("0-1", ["0", "1"], ("", "")),
        ("2", [None], ("", "")),
    ],
)
def test_the_generator_takes_a_cpu_that_no_workload_is_pinned_to(allowed, pinnings, shares):
    assert share_cpus(allowed, pinnings) == shares
