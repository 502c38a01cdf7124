"""Power modes, swap and sysctls, on stand-ins for what boards have."""

import pytest

from factorbench.jobs import TrialFailed

NVPMODEL = r"""
[[ $1 == -q ]] && { printf 'NVPM WARN: fan mode is not set!\nNV Power Mode: %s\n0\n' "$(<mode)"; exit; }
echo "$2" >>changes
if [[ $2 == 2 ]]; then
    read -r answer
    [[ $answer == YES ]] || { echo "NVPM ERROR: bad input!"; exit; }
fi
sed -n "s/^< POWER_MODEL ID=$2 NAME=\(.*\) >/\1/p" nvpmodel.conf >mode
"""
MODES = "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=7W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n"
HEADER = "Filename\tType\tSize\tUsed\tPriority\n"
ZRAM, FILE = "/dev/zram0 partition 9 0 100\n", "/var/swap file 9 0 -2\n"


@pytest.fixture
def jetson(board):
    board.install("nvpmodel", NVPMODEL)
    board.write("mode", "15W\n")
    board.write("nvpmodel.conf", MODES)
    return board


@pytest.mark.parametrize("level", ["7w", 1])
def test_a_power_mode_is_set_once_by_name_or_number_and_put_back(jetson, level):
    assert [jetson.apply(nvpmodel=level) for _ in range(2)] == ["7W 1"] * 2
    assert jetson.leave() == ""
    assert jetson.read("changes") == ["1\n0"]


def test_a_power_mode_in_an_older_record_is_put_back(jetson):
    jetson.record("nvpmodel", "", "7W")
    assert (jetson.leave(), jetson.read("mode")) == ("", ["7W"])


def test_a_power_mode_that_asks_to_reboot_is_set_only_with_leave_to(jetson):
    with pytest.raises(TrialFailed, match="give the factor 'reboot: true'"):
        jetson.apply(nvpmodel="MAXN_SUPER")
    jetson.ask(jetson.request().add("allow_reboot").apply([jetson.setting(nvpmodel="MAXN_SUPER")]))
    assert jetson.read("mode") == ["MAXN_SUPER"]


@pytest.mark.parametrize(
    ("names", "highest"),
    [
        ("15W 7W", "15W"),
        ("15W 25W MAXN_SUPER", "MAXN_SUPER"),
        ("MAXQ MAXN MAXP_CORE_ARM", "MAXN"),
        ("MODE_15W_6CORE MODE_20W_2CORE MODE_10W_4CORE MODE_20W_6CORE", "MODE_20W_6CORE"),
    ],
)
def test_max_is_each_boards_highest_power_mode(jetson, names, highest):
    modes = ["5W", *names.split()]
    jetson.write("nvpmodel.conf", "".join(f"< POWER_MODEL ID={10 + n} NAME={name} >\n" for n, name in enumerate(modes)))
    jetson.write("mode", "5W\n")
    jetson.apply(nvpmodel="max")
    assert jetson.read("mode") == [highest]


def test_an_unknown_power_mode_is_refused_with_the_boards_own(jetson):
    assert jetson.refusal(nvpmodel="MAXN") == "this board has no power mode MAXN. It has: 15W 7W MAXN_SUPER"


def test_under_jetson_clocks_another_mode_needs_a_reboot(jetson):
    for name, khz in {"scaling_min": 115200, "scaling_max": 1510400, "cpuinfo_min": 115200}.items():
        jetson.write(f"sys/devices/system/cpu/cpu0/cpufreq/{name}_freq", f"{khz}\n")
    assert jetson.refusal(nvpmodel="7W") == ""
    jetson.write("sys/devices/system/cpu/cpu0/cpufreq/scaling_min_freq", "1510400\n")
    assert "jetson_clocks has pinned the clocks" in jetson.refusal(nvpmodel="7W")
    assert jetson.refusal(nvpmodel="15W") == jetson.refusal(jetson.request().add("allow_reboot"), nvpmodel="7W") == ""


@pytest.fixture
def pi(board):
    """Its zram is wiped when it goes off, so that only the unit brings it back."""
    board.write("proc/swaps", HEADER + ZRAM + FILE)
    board.install("swapoff", f"printf '{HEADER}' >proc/swaps")
    board.install("swapon", f"[[ $* == '-- /var/swap' ]] && printf '{FILE}' >>proc/swaps")
    board.write("sys/block/zram0/reset", "")
    board.install("udevadm", ":")
    start = f"[[ $* == 'start dev-zram0.swap' && -s sys/block/zram0/reset ]] && printf '{ZRAM}' >>proc/swaps"
    board.install("systemctl", f"echo Requires=systemd-zram-setup@zram0.service; {start}")
    return board


def test_every_swap_area_comes_back_as_a_level_and_at_the_end(pi):
    for level in (False, True, False):
        pi.apply(swap=level)
        assert pi.read("proc/swaps") == [(HEADER + (ZRAM + FILE) * level).strip()]
    assert (pi.leave(), pi.read("proc/swaps")) == ("", [(HEADER + ZRAM + FILE).strip()])


def test_an_area_comes_back_after_swap_went_half_off(pi):
    pi.install("swapoff", "sed -i /zram/d proc/swaps; echo 'Cannot allocate memory' >&2; exit 1")
    with pytest.raises(TrialFailed, match="Cannot allocate memory"):
        pi.apply(swap=False)
    assert (pi.leave(), pi.read("proc/swaps")) == ("", [(HEADER + FILE + ZRAM).strip()])


def test_swap_in_an_older_record_comes_back(pi):
    pi.write("proc/swaps", HEADER)
    pi.write("state/sensor/swaps", ZRAM)
    pi.record("swap", "", "on")
    assert (pi.leave(), pi.read("proc/swaps")) == ("", [(HEADER + ZRAM).strip()])


def test_a_dirty_limit_in_bytes_comes_back_after_its_ratio_was_set(board):
    board.write("proc/sys/vm/dirty_ratio", "0\n")
    board.write("proc/sys/vm/dirty_bytes", "8000000\n")
    board.apply(sysctl="vm.dirty_ratio", value=40)
    # As the kernel does on a write to either.
    board.write("proc/sys/vm/dirty_bytes", "0\n")
    board.write("proc/sys/vm/dirty_ratio", "0\n")
    assert (board.leave(), board.read("proc/sys/vm/*")) == ("", ["8000000", "0"])
