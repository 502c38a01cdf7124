"""Board profiles and SSH keys, on fixture trees with stand-ins for NVIDIA's tools."""

import getpass
import json
import os
from pathlib import Path
from unittest import mock

import pytest
from preparing import changes, play, undo_playbook
from settings.conftest import shell

from factorbench.errors import FactorbenchError
from factorbench.run.production import preparing

NVPMODEL = """#!/bin/bash
cd "${0%/*}/.."
if [[ $1 == -q ]]; then
    printf 'NVPM WARN: fan mode is not set!\\nNV Power Mode: %s\\n%s\\n' \\
        "$(sed -n "s/^< POWER_MODEL ID=$(<mode) NAME=//p" etc/nvpmodel.conf | tr -d ' >')" "$(<mode)"
elif [[ -e wants-reboot ]]; then
    read -r answer
    [[ ${answer^^} != YES ]] || touch rebooted
    echo 'NVPM ERROR: bad input!' >&2
else
    cp state/prepared/board/record/100 record-at-change
    echo "$2" >mode
    echo "nvpmodel $2" >>calls
fi
"""
JETSON_CLOCKS = """#!/bin/bash
cd "${0%/*}/.."
case $1 in
--store) [[ ! -e $2 ]] && cp clocks "$2" ;;
--restore) cp "$2" clocks ;;
*) echo max >clocks && echo jetson_clocks >>calls ;;
esac
"""
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExample it's $(mine)"


class Board:
    def __init__(self, root, *compatible):
        self.root = root
        self.write("proc/device-tree/compatible", "".join(f"{entry}\0" for entry in compatible))
        self.write("proc/sys/kernel/random/boot_id", "first\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def read(self, name):
        return (self.root / name).read_text().strip()

    def changed(self, what, *words):
        variables = {"PATH": f"{self.root}/bin:/usr/bin:/bin", "FACTORBENCH_STATE": f"{self.root}/state"}
        with mock.patch.dict(os.environ, variables):
            return preparing.change(shell, "board", what, words, str(self.root), as_root=False)["changed"]

    def refusal(self, *words):
        with pytest.raises(FactorbenchError) as caught:
            self.changed(*words)
        return str(caught.value)


def jetson(root, modes=("MAXN", "5W")):
    board = Board(root, "nvidia,p3509-0000+p3668-0000", "nvidia,tegra194")
    lines = [f"< POWER_MODEL ID={number} NAME={name} >\n" for number, name in enumerate(modes)]
    board.write("etc/nvpmodel.conf", "# < POWER_MODEL ID=9 NAME=MAXN_SUPER >\n" + "".join(lines))
    board.write("mode", "1\n")
    board.write("clocks", "ondemand\n")
    board.write("bin/nvpmodel", NVPMODEL).chmod(0o755)
    board.write("bin/jetson_clocks", JETSON_CLOCKS).chmod(0o755)
    return board


@pytest.mark.parametrize(
    ("modes", "top"),
    [
        (("MAXN", "MODE_10W", "MODE_30W_ALL"), "0"),
        (("MODE_15W_2CORE", "MODE_10W_4CORE", "MODE_20W_2CORE", "MODE_20W_6CORE", "MODE_20W_4CORE"), "3"),
        (("15W", "25W", "MAXN_SUPER"), "2"),
        (("15W", "7W"), "0"),
    ],
)
def test_a_jetson_gets_its_top_mode_once_and_is_put_back(tmp_path, modes, top):
    board = jetson(tmp_path, modes)
    assert board.changed("profile", "", "70")
    assert not board.changed("profile", "", "70")
    assert board.read("calls").splitlines() == [f"nvpmodel {top}", "jetson_clocks"]
    assert board.read("record-at-change") == f"\0nvpmodel\0\0{modes[1]}\0"
    assert board.changed("undo")
    assert (board.read("mode"), board.read("clocks")) == ("1", "ondemand")
    assert list((tmp_path / "state").iterdir()) == []
    assert not board.changed("undo")


def test_undo_returns_to_the_first_mode_after_reboots_and_further_changes(tmp_path):
    board = jetson(tmp_path, ("MAXN", "5W", "10W"))
    board.changed("profile", "", "70")
    board.write("proc/sys/kernel/random/boot_id", "second\n")
    board.write("clocks", "schedutil\n")
    assert board.changed("profile", "10w", "70")
    assert (board.read("mode"), board.read("clocks")) == ("2", "max")
    board.changed("undo")
    assert (board.read("mode"), board.read("clocks")) == ("1", "schedutil")


def test_an_unknown_mode_lists_the_known_ones(tmp_path):
    assert "It has: MAXN 5W" in jetson(tmp_path).refusal("profile", "50W", "70")


def test_a_mode_that_wants_a_reboot_is_left_to_the_user_and_undo_can_be_repeated(tmp_path):
    board = jetson(tmp_path)
    board.changed("profile", "", "70")
    prompt = board.write("wants-reboot", "")
    assert "run 'sudo nvpmodel -m 1'" in board.refusal("undo")
    assert not (tmp_path / "rebooted").exists()
    prompt.unlink()
    assert board.changed("undo")
    assert board.read("mode") == "1"


@pytest.mark.parametrize("name", ["boot/config.txt", "boot/firmware/config.txt"])
def test_a_pi_3b_plus_gets_its_soft_limit_and_keeps_later_edits(tmp_path, name):
    board = Board(tmp_path, "raspberrypi,3-model-b-plus", "brcm,bcm2837")
    board.write("boot/config.txt", "moved")
    config = board.write(name, "[pi4]\narm_boost=1")
    assert board.changed("profile", "", "65")
    assert board.changed("profile", "", "70")
    assert not board.changed("profile", "", "70")
    settings = [line for line in config.read_text().splitlines() if not line.startswith("#")]
    assert settings == ["[pi4]", "arm_boost=1", "[all]", "temp_soft_limit=70"]
    config.write_text(config.read_text() + "gpu_mem=16\n")
    board.changed("undo")
    assert config.read_text() == "[pi4]\narm_boost=1\ngpu_mem=16\n"


def test_a_block_without_its_end_is_not_cut_out(tmp_path):
    board = Board(tmp_path, "raspberrypi,3-model-b-plus")
    config = board.write("boot/config.txt", "")
    board.changed("profile", "", "70")
    config.write_text(config.read_text().replace("# END factorbench", "gpu_mem=16"))
    assert "do not pair up" in board.refusal("undo")
    assert "gpu_mem=16" in config.read_text()


def test_other_boards_are_left_alone(tmp_path):
    assert not Board(tmp_path, "raspberrypi,4-model-b", "brcm,bcm2711").changed("profile", "", "70")
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("before", [None, "ssh-rsa AAAAOther\n", f"{KEY}\n"])
def test_a_key_is_added_once_and_only_ours_is_removed(tmp_path, before):
    board = Board(tmp_path)
    name = Path(f"~{getpass.getuser()}/.ssh/authorized_keys").expanduser().relative_to("/")
    if before:
        board.write(name, before)
    assert board.changed("key", getpass.getuser(), KEY) == (before != f"{KEY}\n")
    assert not board.changed("key", getpass.getuser(), KEY)
    assert board.read(name).splitlines().count(KEY) == 1
    board.changed("undo")
    assert ((tmp_path / name).read_text() if (tmp_path / name).exists() else None) == before


def test_a_record_that_others_can_write_is_not_followed(tmp_path):
    board = jetson(tmp_path)
    board.changed("profile", "", "70")
    (tmp_path / "state/prepared").chmod(0o777)
    assert "not trusted" in board.refusal("undo")
    assert board.read("mode") == "0"


def test_a_second_key_leaves_the_first_in_place(tmp_path):
    board, other = Board(tmp_path), KEY.replace("Example", "Other")
    assert board.changed("key", getpass.getuser(), KEY) and board.changed("key", getpass.getuser(), other)
    (file,) = tmp_path.rglob("authorized_keys")
    assert file.read_text().splitlines()[1:-1] == [KEY, other]
    assert board.changed("undo") and not file.exists()


@pytest.mark.parametrize("prepared_again", [False, True])
def test_what_the_last_release_prepared_is_undone(tmp_path, prepared_again):
    board, user = jetson(tmp_path), getpass.getuser()
    keys = board.write("my home/authorized_keys", f"# BEGIN factorbench\n{KEY}\n# END factorbench\n")
    board.write("mode", "0\n")
    board.write("clocks", "max\n")
    board.write("state/jetson_clocks.conf", "ondemand\n")
    lines = [f"created\t{keys}\t{user}", f"block\t{keys}\t{user}", "nvpmodel\tmode\t1", "clocks\tfirst\t-"]
    board.write("state/prepared", "".join(f"{line}\n" for line in lines))
    assert not (prepared_again and board.changed("profile", "", "70"))
    assert board.changed("undo")
    assert (board.read("mode"), board.read("clocks"), keys.exists()) == ("1", "ondemand", False)
    assert list((tmp_path / "state").iterdir()) == []


@pytest.mark.slow
def test_the_role_sets_a_profile_and_takes_it_back(tmp_path, monkeypatch):
    config = Board(tmp_path, "raspberrypi,3-model-b-plus").write("boot/config.txt", "gpu_mem=16\n")
    monkeypatch.setenv("FACTORBENCH_STATE", str(tmp_path / "state"))
    inventory, playbook = tmp_path / "inventory.yml", tmp_path / "profile.yml"
    inventory.write_text("sensors: {hosts: {pi: {ansible_connection: local}}}")
    playbook.write_text(undo_playbook(tmp_path).read_text().replace("undo", "board"))
    variables = json.dumps({"__prepare_root": str(tmp_path), "__prepare_sensor": {"root": True}})
    assert changes(play(inventory, playbook, "-e", variables)) == 1
    assert "temp_soft_limit=70" in config.read_text()
    assert changes(play(inventory, undo_playbook(tmp_path), "-e", variables)) == 1
    assert config.read_text() == "gpu_mem=16\n"
