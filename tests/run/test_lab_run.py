"""Real packets through real tcpdump on lab sensors."""

import dpkt
import pytest
from overload import FRAME_BYTES, TCPDUMP, buffer_kib, overload_pps
from playbook import Project, on

RPS = "/sys/class/net/cap0/queues/rx-0/rps_flow_cnt"
SNAPSHOT = f"""
cat /proc/sys/net/core/somaxconn /proc/sys/net/ipv4/ip_default_ttl /proc/sys/net/ipv4/tcp_rmem {RPS}
ip -o link show | cut -d' ' -f2,3
for port in $(ls /sys/class/net); do ethtool -k $port; done
"""
HOSTS = ("sensor1", "sensor2", "generator")


def snapshot(lab):
    return {host: on(lab, host, SNAPSHOT.replace(RPS, RPS if host != "generator" else "")) for host in HOSTS}


def whole(trial, *names):
    return [int(trial[name]) for name in names]


@pytest.fixture(scope="module")
def settings_run(lab, tmp_path_factory):
    """Every kind of target at once. `collect` reports what the sensor really holds during each trial."""
    project = Project(tmp_path_factory.mktemp("settings"), lab.inventory)
    for sensor in lab.sensors:
        project.write(f"{sensor}.conf", "first line\n\nno newline at the end")
        project.write(f"{sensor}.knob", "7")
    knob = f"{project.folder}/{{{{ inventory_hostname }}}}.knob"
    read = [
        {"ansible.builtin.raw": f"cat {knob}", "register": "knob"},
        {"ansible.builtin.set_fact": {"current": "{{ knob.stdout | trim }}"}},
    ]
    project.write("read.yml", read)
    project.write("apply.yml", [{"ansible.builtin.raw": f"printf %s {{{{ level | quote }}}} >{knob}"}])
    seen = {
        "seen_somaxconn": "cat /proc/sys/net/core/somaxconn",
        "seen_flows": f"cat {RPS}",
        "seen_gro": "ethtool -k cap0 | grep -c '^generic-receive-offload: on'",
        "seen_ttl": "cat /proc/sys/net/ipv4/ip_default_ttl",
        "seen_knob": f"cat {knob}",
        "seen_promisc": "ip link show cap0 | grep -c PROMISC",
    }
    collect = "echo '{ '" + "', '".join(f"'\"{name}\": '$({how})" for name, how in seen.items()) + "' }'"
    experiment = {
        "experiment": "settings",
        "workload": {"type": "none", "collect": collect},
        "traffic": {"type": "tcpreplay", "pps": 2000, "seconds": 0.3},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [
            {"name": "both", "targets": [{"sysctl": "net.core.somaxconn"}, {"file": RPS}], "low": 128, "high": 3000},
            {"name": "gro", "ethtool": "features.gro", "low": False, "high": True},
            {"name": "knob", "tasks": {"read": "read.yml", "apply": "apply.yml"}, "low": 1, "high": 2},
            {"name": "backlog", "sysctl": "net.core.netdev_max_backlog", "low": 1000, "high": 2000},
            {"name": "ttl", "sysctl": "net.ipv4.ip_default_ttl", "low": 60, "high": 61, "hosts": "sensor2"},
        ],
        "controls": [
            {"sysctl": "net.ipv4.tcp_rmem", "value": "4096 100000 200000"},
            {"file": f"{project.folder}/{{{{ inventory_hostname }}}}.conf", "value": "changed"},
            {"ethtool": "features.tx", "value": False, "device": "generator"},
            {"sysctl": "net.core.somaxconn", "value": 77, "device": "generator"},
            {"sysctl": "vm.swappiness", "value": 1},
            {"swap": False},
        ],
        "design": {"treatments": ["N", "ABCE"]},
        "replicates": 1,
        "max_rounds": 1,
    }
    before = snapshot(lab)
    return project, project.run(experiment), before, snapshot(lab)


def test_every_touched_setting_is_as_it_was(settings_run, lab):
    project, _, before, after = settings_run
    assert after == before
    for sensor in lab.sensors:
        assert (project.folder / f"{sensor}.conf").read_text() == "first line\n\nno newline at the end"
        assert (project.folder / f"{sensor}.knob").read_text() == "7"
    assert not [path for host in HOSTS for path in lab.state_dir(host).glob("*")]


def test_each_level_is_on_the_device_during_its_trial(settings_run):
    seen = ("seen_somaxconn", "seen_flows", "seen_gro", "seen_knob", "seen_ttl", "seen_promisc")
    trials = {trial["code"]: whole(trial, *seen) for trial in settings_run[0].host("sensor2").ok_trials}
    assert trials == {"N": [128, 128, 0, 1, 60, 1], "ABCE": [3000, 4096, 1, 2, 61, 1]}


def test_a_rounded_level_is_recorded_as_the_device_has_it(settings_run):
    trial = next(trial for trial in settings_run[0].host("sensor1").ok_trials if trial["code"] == "ABC")
    assert trial["both"] == "4096"
    assert '"both": 3000' in trial["planned"]


def test_what_a_namespace_shares_with_its_host_is_named_and_left_out(settings_run):
    project, output, *_ = settings_run
    for label in ("backlog", "vm.swappiness", "swap"):
        assert f"sensor1  '{label}' is left out" in output
    assert set(project.host("sensor1").verdict["best"]) == {"both", "gro", "knob"}
    assert set(project.host("sensor2").verdict["best"]) == {"both", "gro", "knob", "ttl"}
    assert "backlog" in project.host("sensor1").log


@pytest.fixture(scope="module")
def capture_run(make_module_lab, tmp_path_factory):
    """One starved sensor and one with CPU to spare, behind the same factor."""
    lab = make_module_lab(sensors=2, quotas=(1, 100))
    project = Project(tmp_path_factory.mktemp("capture"), lab.inventory)
    (project.folder / "captures").mkdir()
    pps = overload_pps(lab, "sensor1", project.folder)
    experiment = {
        "experiment": "ledger",
        "workload": TCPDUMP | {"data_dir": str(project.folder / "captures")},
        "traffic": {"type": "tcpreplay", "pps": pps, "seconds": 0.5, "size": FRAME_BYTES},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "buffer", "option": "buffer_kib", "low": 512, "high": buffer_kib(pps, 1)}],
        "replicates": 1,
        "max_trials": 8,
        "max_rounds": 1,
    }
    copies = f"stat -c %h {lab.state_dir('generator')}/*/files/*.pcap >{project.folder}/links"
    experiment["workload"]["before_stop"] = copies
    project.run(experiment)
    return project


def test_a_generators_ports_share_one_copy_of_a_capture(capture_run):
    assert (capture_run.folder / "links").read_text().split() == ["2", "2"]


def test_the_ledger_adds_up_with_and_without_loss(capture_run):
    trials = capture_run.host("sensor1").ok_trials + capture_run.host("sensor2").ok_trials
    for trial in trials:
        sent, nic, kernel, processed = whole(trial, "sent", "nic_drops", "kernel_drops", "processed")
        # Four independent counts: tcpreplay's, the interface's, the kernel's and tcpdump's.
        assert sent == int(trial["rx_packets"]) == nic + kernel + processed
        assert int(trial["unaccounted"]) == 0
        assert float(trial["loss_pct"]) == pytest.approx(100 * (1 - processed / sent))
    assert {float(trial["loss_pct"]) > 0 for trial in trials} == {True, False}


def test_a_backlog_shows_as_drain_time(capture_run):
    def drains(host):
        return [float(trial["drain_s"]) for trial in capture_run.host(host).ok_trials if trial["code"] == "A"]

    assert min(drains("sensor1")) > max(0.2, *drains("sensor2"))


def test_capture_files_do_not_pile_up(capture_run):
    assert not list((capture_run.folder / "captures").iterdir())


def test_sensors_on_one_port_take_turns_and_an_oversize_frame_is_replayed_whole(lab, tmp_path):
    project = Project(tmp_path, lab.inventory)
    with (tmp_path / "gro.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=65535)
        for size in [200] * 199 + [3000]:
            udp = dpkt.udp.UDP(sport=9, dport=9, ulen=size - 34, data=bytes(size - 42))
            packet = dpkt.ip.IP(src=bytes([198, 18, 0, 1]), dst=bytes([198, 19, 0, 1]), p=17, data=udp)
            writer.writepkt(dpkt.ethernet.Ethernet(src=b"\2\0\0\0\0\1", dst=b"\2\0\0\0\0\2", data=packet), 0)
    # Whatever is sent for either sensor now arrives at the first.
    project.set_host_variables(sensor2={"send_interface": "to-sensor1"})
    experiment = {
        "experiment": "turns",
        "preflight": False,
        "workload": {"type": "tcpdump", "immediate": True, "snaplen": 2000},
        "traffic": {"type": "tcpreplay", "pps": 400, "pcap": "gro.pcap"},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "buffer", "option": "buffer_kib", "levels": [2048, 4096], "condition": True}],
        "replicates": 1,
    }
    project.run(experiment)
    # The frame of 3,000 bytes goes as three fragments. Sent at the same time, both sensors' packets would be counted.
    for trial in project.host("sensor1").ok_trials:
        assert whole(trial, "sent", "processed", "unaccounted") == [202, 202, 0]
    assert len(project.host("sensor1").ok_trials) == len(project.host("sensor2").ok_trials) == 2
    assert "fragment" in project.host("sensor1").log


def test_a_verdicts_settings_are_applied_for_good(make_lab, tmp_path):
    lab = make_lab(sensors=2)
    project = Project(tmp_path, lab.inventory)
    experiment = {
        "experiment": "keep",
        "workload": {"type": "command", "run": 'echo "{\\"queue\\": $(cat /proc/sys/net/core/somaxconn)}"'},
        "response": {"metric": "queue", "goal": "maximize"},
        "factors": [{"name": "depth", "sysctl": "net.core.somaxconn", "low": 100, "high": 200}],
        "max_trials": 10,
    }
    project.run(experiment, "-l", "sensor1")
    assert [path.name for path in project.runs[0].iterdir() if path.is_dir()] == ["sensor1"]
    assert on(lab, "sensor1", "cat /proc/sys/net/core/somaxconn") != "200"
    project.run(None, "-l", "sensor1", "-e", f"@{project.host('sensor1').path}/settings/vars.yml", playbook="apply")
    project.run(playbook="restore")
    assert on(lab, "sensor1", "cat /proc/sys/net/core/somaxconn") == "200"
