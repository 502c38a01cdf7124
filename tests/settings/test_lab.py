"""Knobs and the targets that need no board, in a run on the lab."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from faults.rig import await_true, kill
from playbook import Project, on

QUEUES = "/sys/class/net/cap0/queues/rx-*/rps_cpus"


def test_each_trial_has_its_levels_and_the_sensor_is_left_as_found(lab, tmp_path):
    project, sensor = Project(tmp_path, lab.inventory), lab.sensors[0]
    keyed, whole = project.write("a.yaml", "pool:\n  size: 3  # few\n"), project.write("b.conf", "old")
    project.write("b.j2", "{{ 10 * size }}")
    seen = {
        "in_key": f"awk '/size/ {{print $2}}' {keyed}",
        "in_template": f"cat {whole}",
        "mask": f"cat {QUEUES} | sort -u | tr -d , | sed 's/^0*//'",
        "cpu_count": "nproc",
    }
    run = "echo '{ '" + "', '".join(f"'\"{name}\": '$({how})" for name, how in seen.items()) + "' }'"
    before = on(lab, sensor, f"cat {QUEUES}")
    experiment = {
        "experiment": "targets",
        "workload": {"type": "command", "run": run},
        "response": {"metric": "in_key", "goal": "maximize"},
        "factors": [
            {"name": "size", "config": {"path": str(keyed), "key": "pool.size"}, "high": 5, "condition": True},
            {"knob": "governor"},
            {"knob": "irq_affinity"},
            {"knob": "rx_ring"},
        ],
        "controls": [{"rps": 0}, {"cpus": 0}, {"config": {"path": str(whole), "template": "b.j2"}}],
        "replicates": 1,
    }
    project.run(experiment, "-l", sensor)
    host = project.host(sensor)
    rows = sorted([int(float(trial[name])) for name in ("size", *seen)] for trial in host.ok_trials)
    assert rows == [[3, 3, 30, 1, 1], [5, 5, 50, 1, 1]]
    assert host.json("experiment.json")["left_out"].keys() == {"governor", "irq_affinity", "rx_ring"}
    assert (keyed.read_text(), whole.read_text()) == ("pool:\n  size: 3  # few\n", "old")
    assert on(lab, sensor, f"cat {QUEUES}") == before


def test_offloads_come_back_part_by_part_even_if_suricata_is_killed(make_lab, tmp_path):
    lab = make_lab(sensors=1, quotas=(100,))
    project, ports = Project(tmp_path, lab.inventory), {"sensor1": "cap0", "generator": "to-sensor1"}

    def features():
        return [on(lab, host, f"ethtool -k {port}") for host, port in ports.items()]

    for host, port in ports.items():
        on(lab, host, f"ethtool -K {port} gro on tso on; ethtool -K {port} tx-tcp-mangleid-segmentation off")
    before = features()
    experiment = {
        "experiment": "offloads",
        "workload": {"type": "suricata", "rule_count": 1},
        "traffic": {"type": "tcpreplay", "pps": 10, "seconds": 60},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "controls": [{"device": "generator", "ethtool": "features.tso", "value": False}],
        "preflight": False,
    }
    with project.start(experiment) as process:
        try:
            await_true(
                lambda: "generic-receive-offload: off" in features()[0] and features()[1] != before[1], "the trial"
            )
        finally:
            kill(process)
    for pid in subprocess.check_output(["ip", "netns", "pids", lab.namespace("sensor1")]).split():
        with suppress(OSError):
            if Path(f"/proc/{int(pid)}/exe").resolve().name == "suricata":
                os.kill(int(pid), signal.SIGKILL)
    assert all(map(str.__ne__, features(), before))
    project.run(playbook="restore")
    assert features() == before
