import pytest
import yaml
from click.testing import CliRunner
from playbook import CHECKOUT

from factorbench.commands.lab import lab as lab_command
from factorbench.errors import FactorbenchError
from factorbench.lab import DEFAULT_NAME, cgroups, down, inventory, programs, up
from factorbench.lab.layout import assign_quotas, lay_out


def test_the_committed_inventory_is_that_of_the_default_lab():
    committed = yaml.safe_load((CHECKOUT / "inventory.yml").read_text())
    assert committed == inventory.describe(lay_out(DEFAULT_NAME, None, router=False, vm=False))


def test_a_guest_comes_alone_and_names_its_interface_by_mac():
    groups = inventory.describe(lay_out("a", None, router=False, vm=True))["sensors"]["children"]
    assert list(groups) == ["vm"]
    assert groups["vm"]["hosts"]["guest"]["capture_interface"].count(":") == 5


@pytest.mark.parametrize(("given", "expected"), [((), [5, 8, 5]), ((20,), [20, 20, 20]), ((1, 2, 3), [1, 2, 3])])
def test_quotas_repeat(given, expected):
    assert list(assign_quotas(lay_out("a", 3, False, False), given).values()) == expected


@pytest.mark.parametrize(("pct", "expected"), [(5, (1000, 20000)), (150, (30000, 20000)), (2, (1000, 50000))])
def test_a_quota_is_never_shorter_than_the_kernel_allows(pct, expected):
    assert cgroups.bandwidth(pct) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "a.b"}, "cannot name a lab"),
        ({"sensors": 0}, "1 to 64"),
        ({"disk_mb_per_s": 5}, "only the guest has a disk"),
        ({"vm": True, "disk_mb_per_s": 0}, "out of range"),
        ({"vm": True, "disk_mb_per_s": float("nan")}, "out of range"),
        ({"sensors": 65}, "1 to 64"),
        ({"quotas": [0]}, "out of range"),
        ({"quotas": [float("nan")]}, "out of range"),
        ({"quotas": [5, 5, 5]}, "more quotas"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(FactorbenchError, match=message):
        up(**{"name": "refused", **options})


@pytest.mark.parametrize("action", [up, down])
def test_without_root_it_says_so(action, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(FactorbenchError, match="needs root"):
        action(name="refused")


def test_a_missing_program_is_named_with_its_package(monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.setattr(programs, "find", lambda program: None if program == "sshd" else program)
    with pytest.raises(FactorbenchError, match=r"sshd not found.*install openssh-server"):
        up(name="refused")


def test_a_number_without_its_option_is_not_taken_for_a_quota():
    result = CliRunner().invoke(lab_command, ["up", "--name", "refused", "3"])
    assert result.exit_code == 2
    assert "--sensors N" in result.output


@pytest.mark.parametrize(("handed_down", "afterwards"), [("cpu memory", "cpu memory"), ("cpuset memory", "+cpu")])
def test_cgroup_v2_has_its_root_changed_only_if_need_be(tmp_path, caplog, handed_down, afterwards):
    (tmp_path / "mounts").write_text(f"cgroup /a cgroup rw,cpuset 0 0\ncgroup2 {tmp_path} cgroup2 rw 0 0\n")
    (tmp_path / "cgroup.controllers").write_text("cpuset cpu memory")
    (tmp_path / "cgroup.subtree_control").write_text(handed_down)
    hierarchy = cgroups.find_hierarchy(tmp_path / "mounts")
    hierarchy.create("sensor")
    (tmp_path / "sensor/cpu.max").write_text("max 100000")
    hierarchy.set_quota("sensor", 8)
    assert (tmp_path / "sensor/cpu.max").read_text() == "1600 20000"
    assert (tmp_path / "cgroup.subtree_control").read_text() == afterwards
    assert ("turned on the cpu controller" in caplog.text) == (afterwards == "+cpu")


def test_only_the_systemd_guest_is_reached_as_the_sudo_user():
    def guest(systemd):
        return inventory.describe(lay_out("x", None, router=False, vm=True, systemd=systemd))["sensors"]["children"][
            "vm"
        ]

    assert guest(True)["hosts"]["guest"]["ansible_user"] == "bench"
    assert "ansible_user" not in guest(False)["hosts"]["guest"]
    with pytest.raises(FactorbenchError, match="--vm --systemd"):
        lay_out("x", None, router=False, vm=False, systemd=True)
