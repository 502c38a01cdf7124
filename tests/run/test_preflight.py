"""The light trial before the first one, and what a trial makes of the user's own commands."""

import subprocess
from dataclasses import replace

import pytest
from playbook import Project, on

from factorbench.jobs import Fault, Symptom, TrialFailed
from factorbench.run.preflight.wiring import Link, judge, judge_failure

LINK = Link("the generator's eth1", "the sensor's eth0", 1500, 1500, planned_pps=20_000, sees_all=True)
HEALTHY = {"sent": 500, "offered_pps": 500, "rx_packets": 500, "nic_drops": 0, "processed": 500, "drain_s": 0}


@pytest.mark.parametrize(
    ("counts", "link"),
    [
        pytest.param({}, {}, id="healthy"),
        pytest.param({"processed": 3, "drain_s": 5}, {}, id="a slow workload"),
        pytest.param({"processed": 0}, {"sees_all": False}, id="a filter"),
        pytest.param({"rx_packets": 300}, {}, id="a late counter"),
        pytest.param({"rx_packets": 300, "nic_drops": 200, "processed": 300, "drain_s": 2}, {}, id="its own drops"),
        pytest.param({"rx_packets": 530, "processed": 530}, {"is_addressed": True}, id="iperf3's own packets"),
    ],
)
def test_sound_wiring_passes(counts, link):
    assert judge(HEALTHY | counts, replace(LINK, **link), sampled_s=3) is None


@pytest.mark.parametrize(
    ("arrived", "processed", "link", "cause", "stops"),
    [
        (2, 2, {}, "wrong interface", True),
        (0, 0, {"may_lose": True}, "wrong interface", False),
        (490, 490, {}, "bad cabling", True),
        (400, 400, {"receiver_mtu": 1200}, "MTU is 1200", True),
        (1000, 1000, {}, "twice", True),
        (500, 2000, {}, "Each of its threads", True),
        (500, 100, {}, "Offloads", False),
        (1400, 1400, {}, "other traffic", True),
        (530, 530, {}, "other traffic", False),
        (505, 505, {"planned_pps": 50}, "other traffic", False),
    ],
)
def test_the_likely_cause_is_named(arrived, processed, link, cause, stops):
    finding = judge(HEALTHY | {"rx_packets": arrived, "processed": processed}, replace(LINK, **link), sampled_s=3)
    assert cause in finding.cause
    assert finding.stops == stops


def test_a_workload_that_crashes_is_left_to_the_trials():
    assert not judge_failure(TrialFailed(Fault.WORKLOAD, "killed by signal 11"), LINK).stops


def test_only_the_generators_own_no_route_is_the_wirings():
    addressed = replace(LINK, is_addressed=True)
    assert judge_failure(TrialFailed(Fault.GENERATOR, "iperf3: No route to host", Symptom.UNREACHABLE), addressed).stops
    assert not judge_failure(TrialFailed(Fault.SENSOR, "ssh: No route to host", Symptom.UNREACHABLE), addressed).stops


def sweep(workload, traffic, metric):
    factor = {"name": "depth", "sysctl": "net.core.somaxconn", "levels": [100, 200], "condition": True}
    keys = {"response": {"metric": metric, "goal": "minimize"}, "factors": [factor], "replicates": 1}
    return {"experiment": "wiring", "workload": workload, "traffic": traffic, **keys}


CHATTER = """\
import socket, time
port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
port.bind(("to-sensor3", 0))
for _ in range(60_000):
    port.send(b"\\xff" * 6 + b"\\2" * 6 + b"\\x88\\xb5" + bytes(50))
    time.sleep(0.005)
"""


def test_a_wrong_interface_a_dead_link_and_a_chattering_neighbour(make_lab, tmp_path):
    lab = make_lab(sensors=3)
    on(lab, "sensor1", "ip link add spare0 up type veth peer name spare1 && ip link set spare1 up")
    on(lab, "sensor2", "ip link add spare0 up type veth peer name spare1")
    project = Project(tmp_path, lab.inventory)
    project.set_host_variables(sensor1={"capture_interface": "spare0"}, sensor2={"capture_interface": "spare0"})
    with subprocess.Popen(["ip", "netns", "exec", lab.namespace("generator"), "python3", "-c", CHATTER]) as neighbour:
        try:
            traffic = {"type": "tcpreplay", "pps": 1000, "seconds": 1}
            project.run(sweep({"type": "none"}, traffic, "loss_pct"), succeeds=False)
        finally:
            neighbour.kill()
    for sensor, cause in {"sensor1": "0 of 500", "sensor2": "a dead link", "sensor3": "other traffic reaches"}.items():
        assert cause in project.host(sensor).json("status.json")["set_aside"]
        assert not (project.host(sensor).path / "trials.csv").exists()


LOAD = """\
import json, os, socket
count = int(os.environ["FACTOR_DEPTH"])
for _ in range(count):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (os.environ["FACTORBENCH_ADDRESS"], 9))
print(json.dumps({"sent": count, "latency_ms": 7, "loss_pct": 99}))
"""


def test_a_load_and_a_workload_that_know_nothing_of_us(lab, tmp_path):
    project = Project(tmp_path, lab.inventory)
    project.write("load.py", LOAD)
    workload = {
        "type": "command",
        "run": 'echo $$ >"$FACTORBENCH_SCRATCH/pid"; echo listening; exec sleep 600',
        "ready": "listening",
        "cpus": "0",
        "before_stop": 'grep -q "^Cpus_allowed_list:.0$" /proc/$(cat "$FACTORBENCH_SCRATCH/pid")/status && '
        """echo '{"processed": 50, "sent": 1}'""",
        "collect": """echo '{"processed": 2, "nic_drops": 3}'""",
    }
    traffic = {"type": "command", "run": "sleep 0.3; python3 load.py", "files": "load.py", "seconds": 60}
    project.run(sweep(workload, traffic, "latency_ms"), "-l", "sensor1")
    names = (
        "sent",
        "loss_pct",
        "nic_drops",
        "latency_ms",
        "own_sent",
        "own_processed",
        "own_nic_drops",
        "own_loss_pct",
    )
    rows = sorted([float(trial[name]) for name in names] for trial in project.host("sensor1").trials)
    assert rows == [[100, 50, 0, 7, 1, 2, 3, 99], [200, 75, 0, 7, 1, 2, 3, 99]]
