import json
import subprocess
import time
from contextlib import suppress

import pytest
from playbook import CHECKOUT, on
from preparing import changes, play, undo_playbook

from factorbench.lab import down, network

pytestmark = pytest.mark.vm

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


@pytest.fixture(scope="module")
def vm(make_module_lab):
    return make_module_lab(vm=True)


def received(vm):
    return int(on(vm, "guest", "cat $(dirname $(grep -l :c8:02 /sys/class/net/*/address))/statistics/rx_packets"))


def test_the_guest_has_cgroup_v2_and_no_route_out(vm):
    assert "cpu" in on(vm, "guest", "cat /sys/fs/cgroup/cgroup.controllers").split()
    assert all(route.startswith("10.201.") for route in on(vm, "guest", "ip route").splitlines())


def test_the_guest_gets_what_is_sent_to_it_and_nothing_else(vm):
    assert received(vm) == 0
    send = (
        "import socket; s = socket.socket(type=socket.SOCK_DGRAM); "
        "[s.sendto(bytes(9), ('10.201.200.2', 9)) for _ in range(100)]"
    )
    on(vm, "generator", f'python3 -c "{send}"')
    assert received(vm) == 100


def test_a_reboot_gives_a_new_boot_id_and_default_sysctls(vm, make_module_lab):
    before = on(vm, "guest", f"sysctl --quiet net.core.netdev_budget=1200; {BOOT_ID}")
    make_module_lab(vm=True, name=vm.name)
    assert on(vm, "guest", BOOT_ID) == before

    on(vm, "guest", "setsid sh -c 'sleep 1; reboot' >/dev/null 2>&1 &")
    now, deadline = before, time.monotonic() + 300
    while now == before and time.monotonic() < deadline:
        time.sleep(1)
        with suppress(AssertionError):
            now = on(vm, "guest", BOOT_ID)
    assert now != before
    assert on(vm, "guest", "sysctl --values net.core.netdev_budget") == "300"


def test_prepare_works_as_a_sudo_user_changes_nothing_twice_and_is_undone(vm, tmp_path):
    experiment = {
        "experiment": "prepared",
        "workload": {"type": "tcpdump"},
        "traffic": {"type": "iperf3", "protocol": "tcp", "seconds": 1},
        "response": {"metric": "throughput_mbps", "goal": "maximize"},
        "factors": [{"name": "buffer", "option": "buffer_kib", "low": 512, "high": 8192}],
    }
    (tmp_path / "vars.yml").write_text(json.dumps(experiment))
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    config = "/srv/pi/boot/config.txt"
    on(vm, "guest", f"mkdir -p /srv/pi/boot /srv/pi/proc/device-tree; echo gpu_mem=16 >{config}")
    on(vm, "guest", r"printf 'raspberrypi,3-model-b-plus\0' >/srv/pi/proc/device-tree/compatible")
    board = ("-e", "__prepare_root=/srv/pi")
    wishes = f"vars_file={tmp_path}/vars.yml prepare_board_profile=true prepare_disk_check_mb=8"

    def prepare(key):
        arguments = ("-e", wishes, "-e", f"prepare_ssh_key={tmp_path / key}", *board, *as_sudo_user)
        return play(vm.inventory, CHECKOUT / "playbooks/prepare.yml", *arguments)

    (tmp_path / "sudo.yml").write_text("all: {hosts: {guest: {ansible_user: bench}}}")
    (tmp_path / "password").write_text("bench")
    as_sudo_user = ("-i", tmp_path / "sudo.yml", "--become-password-file", tmp_path / "password")
    refused = prepare("key")
    assert "is not one public key" in refused.stdout
    assert "PRIVATE KEY" not in refused.stdout

    assert on(vm, "guest", "command -v iperf3; :") == ""
    assert changes(prepare("key.pub")) == 3  # The key, the package and config.txt.
    assert changes(prepare("key.pub")) == 0
    assert on(vm, "guest", "command -v iperf3") == "/usr/bin/iperf3"
    assert "temp_soft_limit=70" in on(vm, "guest", f"cat {config}")
    owners = on(vm, "guest", "stat -c '%U %a' ~bench/.ssh/authorized_keys /var/lib/factorbench/prepared")
    assert owners.splitlines() == ["bench 600", "root 755"]

    assert changes(play(vm.inventory, undo_playbook(tmp_path), *board, *as_sudo_user)) == 1
    assert on(vm, "guest", f"cat {config}; ls -A ~bench/.ssh; ls -A /var/lib/factorbench") == "gpu_mem=16"


def test_down_ends_the_guest(vm):
    (qemu, *_) = subprocess.check_output(["ip", "netns", "pids", vm.namespace("generator")], text=True).split()
    down(vm.name)
    assert subprocess.run(["ps", "-o", "stat=", "-p", qemu], capture_output=True, text=True).stdout[:1] in ("", "Z")
    assert network.namespaces(vm.layout) == []
    assert not vm.layout.folder.exists()
