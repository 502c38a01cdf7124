"""apply on a device made of this machine's bash and a tree of plain files."""

import os
import subprocess
from types import SimpleNamespace

import pytest
from settings.conftest import shell

from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import parse_controls
from factorbench.experiment.wiring import Wiring
from factorbench.run.production import persisting
from factorbench.run.production.applying import Applying
from factorbench.settings import Setting

pytestmark = pytest.mark.slow

BUDGET, WEIGHT = "proc/sys/net/core/netdev_budget", "proc/sys/net/core/dev_weight"
GOVERNOR = "sys/devices/system/cpu/cpufreq/policy0/scaling_governor"
BOOTED = {BUDGET: "300\n", WEIGHT: "64\n", GOVERNOR: "ondemand\n"}
APP = "# Mine.\nthreads: '1'  # Few.\nname: old\n"


class Device:
    def __init__(self, root):
        self.root = root
        offered = {GOVERNOR.replace("scaling_governor", "scaling_available_governors"): "ondemand performance\n"}
        others = {"run/systemd/system/.keep": "", "etc/sysctl.d/99-mine.conf": "", "usr/local/lib/.keep": ""}
        self.write(BOOTED | offered | others | {"etc/app.yml": APP, "etc/mode": "slow\n"})
        (root / "etc/systemd/system/multi-user.target.wants").mkdir(parents=True)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def read(self, name):
        return (self.root / name).read_text().strip()

    def everything(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}

    def step(self, controls=(), check=False):
        self.lines = []
        definition = SimpleNamespace(host="pi", wiring=Wiring)
        return Applying(shell, definition, "1 test", False, self.lines, parse_controls(controls, "test"), check)

    def apply(self, *controls, persist=False, check=False):
        return self.step(controls, check).apply({}, persist=persist)["changed"]

    def reboot(self):
        self.write(BOOTED)
        if (self.root / f"etc/systemd/system/multi-user.target.wants/{persisting.UNIT}").is_symlink():
            script = self.read(f"etc/systemd/system/{persisting.UNIT}").partition("/bin/bash /")[2].split()[0]
            subprocess.run(["bash", self.root / script], check=True, timeout=30)

    @property
    def said(self):
        return "\n".join(self.lines)


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setenv("FACTORBENCH_SYSROOT", str(tmp_path))
    monkeypatch.setenv("FACTORBENCH_STATE", str(tmp_path / "state"))
    if subprocess.check_output(["id", "-u"]).strip() != b"0":
        pytest.skip("apply keeps its record in root's folder")
    return Device(tmp_path)


def test_settings_of_two_verdicts_outlast_a_reboot_and_one_undo_takes_all_back(device):
    device.write({"etc/sysctl.d/90-factorbench.conf": "# Copied by hand.\n"})
    found = device.everything()
    first = ({"sysctl": "net.core.netdev_budget", "value": 600}, {"governor": True, "value": "performance"})

    assert device.apply(*first, persist=True, check=True)
    assert "netdev_budget = 600 (would change from 300)" in device.said and "-# Copied by hand." in device.said
    assert device.everything() == found

    assert device.apply(*first, persist=True)
    assert not device.apply(*first, persist=True)
    second = ({"sysctl": "net.core.netdev_budget", "value": 900}, {"sysctl": "net.core.dev_weight", "value": 128})
    assert device.apply(*second, persist=True)
    assert device.read("etc/sysctl.d/90-factorbench.conf").splitlines()[1:] == [
        "net.core.netdev_budget = 900",
        "net.core.dev_weight = 128",
    ]
    device.reboot()
    assert list(map(device.read, BOOTED)) == ["900", "128", "performance"]

    applied = device.everything()
    assert device.step(check=True).undo()["changed"] and device.everything() == applied
    assert device.step().undo() == {"changed": True, "tasks": [], "troubles": []}
    assert device.everything() == found
    assert not device.step().undo()["changed"]


@pytest.mark.parametrize(
    ("mounts", "lasts"),
    [
        (["/ overlay rw,upperdir=/media/root-rw/overlay,workdir=/w", "/media/root-rw tmpfs rw"], False),
        (["/ overlay rw,lowerdir=/lower,upperdir=/upper/data,workdir=/upper/work"], False),
        (["/ overlay rw,upperdir=/overlay/upper,workdir=/w", "/overlay ext4 rw"], True),
        (["/ rootfs rw", "/ ext4 rw", "/etcetera tmpfs rw"], True),
    ],
)
def test_persist_is_refused_where_the_root_is_kept_in_memory(device, mounts, lasts):
    device.write({"proc/mounts": "".join(f"device {mount} 0 0\n" for mount in mounts)})
    control, found = {"file": f"{device.root}/etc/mode", "value": "fast"}, device.everything()
    if not lasts:
        with pytest.raises(FactorbenchError, match="--persist cannot last"):
            device.apply(control, persist=True)
        assert device.everything() == found
    device.apply(control, persist=lasts)
    assert ("A reboot forgets all of this" in device.said) != lasts


def test_a_unit_that_would_overwrite_a_setting_is_kept_from_starting_until_the_undo(device, monkeypatch):
    device.write({"bin/systemctl": "#!/bin/sh\necho enabled\n"})
    (device.root / "bin/systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{device.root}/bin:{os.environ['PATH']}")
    found = device.everything()
    device.apply({"governor": "performance"}, persist=True)
    (drop_in,) = device.root.glob("etc/systemd/system/*.service.d/*.conf")
    assert drop_in.parent.name == "ondemand.service.d" and "ondemand.service would overwrite" in device.said
    assert (device.root / drop_in.read_text().partition("ConditionPathExists=!/")[2].strip()).exists()
    device.step().undo()
    assert device.everything() == found


def test_at_boot_a_new_ring_comes_before_the_coalescing_that_it_resets():
    keys = [("rps", ""), ("ethtool", "coalesce.rx-usecs"), ("ethtool", "ring.rx")]
    ordered = persisting.in_order(persisting.PortSetting("eth0", Setting(*key, "1")) for key in keys)
    assert [(each.setting.kind, each.setting.key) for each in ordered] == keys[::-1]


def test_every_refusal_is_listed_and_nothing_is_changed(device):
    found = device.everything()
    controls = [{"sysctl": f"net.core.{name}", "value": 1} for name in ("dev_weight", "absent", "gone")]
    with pytest.raises(FactorbenchError, match=r"(?s)net.core.absent cannot be set.*net.core.gone cannot be set"):
        device.apply(*controls, persist=True)
    failing = {"config": {"path": f"{device.root}/etc/app.yml", "key": "name", "reload": "false"}, "value": "new"}
    with pytest.raises(FactorbenchError, match="reload command failed"):
        device.apply(controls[0], failing, persist=True)
    assert device.everything() == found

    (device.root / "run/systemd/system").rename(device.root / "run/other")
    with pytest.raises(FactorbenchError, match="needs a device that boots with systemd"):
        device.apply(controls[0], persist=True)
    assert device.read(WEIGHT) == "64"


def test_an_undo_loses_no_edit_that_was_made_since(device):
    threads = {"config": {"path": f"{device.root}/etc/app.yml", "key": "threads"}, "value": 4}
    device.apply(threads, {"file": f"{device.root}/etc/mode", "value": "fast"})
    device.write({"etc/app.yml": device.read("etc/app.yml").replace("old", "new") + "\n", "etc/mode": "my own\n"})
    device.step().undo()
    assert (device.root / "etc/app.yml").read_text() == APP.replace("old", "new")
    assert (device.read("etc/mode"), device.read("etc/mode.before-undo")) == ("slow", "my own")
    assert "mode.before-undo" in device.said


def test_a_secret_that_the_results_hide_is_not_written(device):
    device.apply({"name": "key", "file": f"{device.root}/etc/mode", "value": "[secret]"})
    assert device.read("etc/mode") == "slow" and "Not applied: key" in device.said


@pytest.mark.parametrize(
    ("kind", "key", "port", "at_boot"),
    [
        ("ethtool", "ring.rx", True, "ring.rx"),
        ("sysctl", "net.ipv4.conf.eth1.rp_filter", True, "net/ipv4/conf/MAC/rp_filter"),
        ("file", "/sys/class/net/eth1/queues/rx-*/rps_cpus", True, "/sys/class/net/MAC/queues/rx-*/rps_cpus"),
        ("sysctl", "net.ipv4.conf.eth10.rp_filter", False, "net.ipv4.conf.eth10.rp_filter"),
        ("file", "/etc/eth1/mode", False, "/etc/eth1/mode"),
    ],
)
def test_a_boot_finds_the_port_by_its_address(kind, key, port, at_boot):
    each = persisting.on_port(Setting(kind, key, "it's # $(x)\n1"), "eth1", "eth1", "MAC")
    assert (each.port, each.setting.key) == ("MAC" * port, at_boot)
    written = {file.key: file.value for file in persisting.files([each], "/state")}
    assert persisting.listed(written.get(persisting.LIST, ""), "pi") == [each] * (not key.startswith("/etc"))
