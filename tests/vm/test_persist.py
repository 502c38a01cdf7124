"""A verdict's settings on the systemd guest: kept across a reboot, verified, and taken back."""

import subprocess
import time

import pytest
from playbook import PROGRAMS, Project, on

from factorbench.lab.layout import GUEST, SUDO_USER

pytestmark = pytest.mark.vm

# SSH answers before the boot has set everything. The port is found by its address, because the test renames it.
STATE = """
systemctl is-system-running --wait
port=$(basename $(dirname $(grep -l {mac} /sys/class/net/*/address)))
sysctl net.core.netdev_budget net.core.netdev_max_backlog
ethtool -k $port | grep ^generic-receive; ethtool -g $port | grep ^RX:; ethtool -a $port | grep '^[RT]X:'
cat /sys/class/net/$port/queues/rx-0/rps_flow_cnt; ip -o link show $port | grep -c PROMISC
swapon --show=NAME
"""
FILES = """
find /etc /usr/local -type f -exec md5sum {} + | sort; find /etc /usr/local -printf '%p %m %u %l\\n' | sort
ls /var/lib | grep factorbench; systemctl list-units --all --no-legend 'factorbench*'
"""
PORT = "enp0s1"
RENAME = "/etc/systemd/network/10-renamed.link"
EXPERIMENT = {
    "experiment": "lasting",
    "workload": {"type": "command", "run": 'echo "{\\"budget\\": $(cat /proc/sys/net/core/netdev_budget)}"'},
    "response": {"metric": "budget", "goal": "maximize"},
    "controls": [
        {"sysctl": "net.core.netdev_budget", "value": 900},
        {"sysctl": "net.core.netdev_max_backlog", "value": 5000},
        {"ethtool": "features.gro", "value": False},
        {"ethtool": "ring.rx", "value": "max"},
        {"ethtool": "pause.rx", "value": False},
        {"rx_queues": "rps_flow_cnt", "value": 4096},
        {"irq_affinity": "0"},
        {"promisc": True},
        {"swap": False},
    ],
    "replicates": 2,
    "recovery": {"wait": 600, "silence": 180},
}


def reboot(vm):
    boot_id = ["ssh", "-F", vm.ssh_config, "-o", "ConnectTimeout=20", GUEST, "cat /proc/sys/kernel/random/boot_id"]
    before, end = subprocess.check_output(boot_id), time.monotonic() + 600
    on(vm, GUEST, "systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
    while subprocess.run(boot_id, stdin=subprocess.DEVNULL, capture_output=True).stdout in (before, b""):
        assert time.monotonic() < end, "the guest did not come back"
        time.sleep(2)


def test_settings_outlast_a_reboot_until_they_are_undone(make_lab, tmp_path):
    vm = make_lab(vm=True, systemd=True)
    project = Project(tmp_path, vm.inventory)
    project.set_host_variables(guest={"ansible_become_password": SUDO_USER, "capture_interface": PORT})
    state = STATE.format(mac=(mac := on(vm, GUEST, f"cat /sys/class/net/{PORT}/address")))

    def seen(command):
        return on(vm, GUEST, command).splitlines()

    def factorbench(command, *options):
        inventories = (word for inventory in project.inventories for word in ("-i", inventory))
        words = [PROGRAMS / "factorbench", command, project.host(GUEST).path, *inventories, *options]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        print(command, *options, done.stdout, done.stderr)
        assert done.returncode == 0
        return done.stdout

    found, files = seen(state), seen(FILES)
    project.run(EXPERIMENT)
    factorbench("apply", "--persist")
    applied = seen(state)
    assert len(set(found) - set(applied)) >= 6, applied

    link = f"[Match]\\nMACAddress={mac}\\n[Link]\\nName=moved0\\n"
    on(vm, GUEST, f"mkdir -p $(dirname {RENAME}); printf '{link}' >{RENAME}")
    reboot(vm)
    assert seen(state) == applied, on(vm, GUEST, "journalctl -u factorbench-settings")
    assert on(vm, GUEST, f"rm {RENAME}; cat /sys/class/net/moved0/address") == mac
    project.set_host_variables(guest={"ansible_become_password": SUDO_USER, "capture_interface": mac})
    assert "has the advised device settings" in factorbench("verify")

    factorbench("apply", "--undo")
    assert seen(state) == found
    reboot(vm)
    assert seen(state) == found
    assert set(seen(FILES)) ^ set(files) == set()
