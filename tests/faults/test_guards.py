"""The guard on management interfaces. Every route and SSH session here lies inside the test's own lab."""

import subprocess

import pytest
from faults.rig import SCORE, TRICKLE, Rig, await_true, experiment
from playbook import Project

from factorbench.lab.processes import close_control_masters

REFUSAL = "carries the default route or the SSH session"


def serve_ssh_on_the_test_link(lab, number):
    """Returns the server, and the arguments with which Ansible reaches it from the generator."""
    folder, sensor, address = lab.layout.ssh_dir, f"sensor{number}", lab.layout.links[number - 1].far.address
    listen = folder / f"listen-{sensor}.bash"
    listen.write_text(
        (folder / "enter.bash").read_text().replace(" -i ", f" -D -o PidFile=none -o ListenAddress={address} ")
    )
    enter = ["unshare", "--mount", "--propagation", "slave", "bash", listen, lab.namespace(sensor)]
    server = subprocess.Popen([*enter, "/usr/sbin/sshd", folder / f"{sensor}.sshd"])
    proxy = f"ip netns exec {lab.namespace('generator')} nc {address} 22"
    await_true(lambda: not subprocess.run(f"{proxy} -z", shell=True).returncode, "sshd")
    return server, f"-o ProxyCommand='{proxy}' -F {lab.ssh_config} -o ControlPath={folder}/tcp-{sensor}"


@pytest.fixture(scope="module")
def guarded(make_module_lab, tmp_path_factory):
    rig = Rig(make_module_lab(sensors=7, quotas=(100,)))
    project = Project(tmp_path_factory.mktemp("guards"), rig.lab.inventory)
    rig.on("sensor1", "ip route add default dev cap0")
    servers = {number: serve_ssh_on_the_test_link(rig.lab, number) for number in (2, 7)}
    rig.on("generator", "ip route add default dev to-sensor3 table 7")
    rig.on("sensor4", "ip link add br0 up type bridge && ip link set cap0 master br0 && ip route add default dev br0")
    rig.on("sensor5", "ip link add wan.5 up type veth peer name spare && ip route add default dev wan.5")
    rig.on("sensor6", "ip route add default dev cap0")
    project.set_host_variables(
        sensor2={"ansible_ssh_common_args": servers[2][1]},
        sensor7={"ansible_ssh_common_args": servers[7][1], "allow_interfaces": ["cap0"]},
        sensor5={"uplink": "wan/5"},
        sensor6={"allow_interfaces": ["cap0"]},
    )
    rig.as_found = rig.settings()
    sysctl = "net.ipv4.conf.{{ uplink | default('lo') }}.rp_filter"
    definition = experiment(
        traffic=TRICKLE, factors=[{"name": "f", "sysctl": sysctl, "levels": [1, 2], "condition": True}]
    )
    try:
        output = project.run(definition | {"workload": {"type": "none", "collect": SCORE}}, succeeds=False)
    finally:
        close_control_masters(rig.lab.layout.ssh_dir)
        for server, _ in servers.values():
            server.terminate()
            server.wait()
    return rig, project, output


@pytest.mark.parametrize(
    ("sensor", "interface", "host"),
    [
        ("sensor1", "cap0", "sensor1"),
        ("sensor2", "cap0", "sensor2"),
        ("sensor3", "to-sensor3", "generator"),
        ("sensor4", "cap0", "sensor4"),
        ("sensor5", "wan.5", "sensor5"),
        ("sensor7", "to-sensor7", "generator"),
    ],
    ids=[
        "default route",
        "SSH session",
        "generator's port",
        "port of a bridge",
        "named by a setting",
        "session's start",
    ],
)
def test_a_management_interface_is_refused_before_any_trial(guarded, sensor, interface, host):
    _, project, output = guarded
    assert f"{sensor} has no verdict: {interface} on {host} {REFUSAL}" in output
    assert f"allow_interfaces: [{interface}]" in project.host(sensor).log
    assert not (project.host(sensor).path / "trials.csv").exists()


def test_allow_interfaces_lifts_the_guard_and_nothing_else_was_sent_on(guarded):
    rig, project, _ = guarded
    assert project.host("sensor6").ok_trials
    for sensor in ("sensor1", "sensor3", "sensor5"):
        assert rig.on(sensor, "cat /sys/class/net/cap0/statistics/rx_packets") == "0"
    rig.assert_as_found()
