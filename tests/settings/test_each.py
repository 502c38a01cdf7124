"""Settings with a value on each CPU, queue, interrupt or file."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from factorbench.fields import as_cpu_list
from factorbench.settings import Setting

GOVERNORS = "sys/devices/system/cpu/cpufreq/*/scaling_governor"
AFFINITIES = "proc/irq/*/smp_affinity_list"
MASKS = "sys/class/net/lo/queues/rx-*/rps_cpus"
FLOWS = "sys/class/net/lo/queues/rx-*/rps_flow_cnt"


@pytest.fixture
def board(board):
    board.write("sys/devices/system/cpu/online", "0-3\n")
    for number, (governor, mask) in enumerate([("ondemand", "0"), ("powersave", "6")]):
        board.write(GOVERNORS.replace("*", f"policy{number}"), f"{governor}\n")
        offered = "ondemand powersave performance \n"
        board.write(f"sys/devices/system/cpu/cpufreq/policy{number}/scaling_available_governors", offered)
        board.write(MASKS.replace("*", str(number)), f"{mask}\n")
        board.write(FLOWS.replace("*", str(number)), "0\n")
    for name in ("defer", "timeout"):
        board.write(f"sys/class/net/lo/{name}", "0\n")
    board.write("sys/class/net/lo/device/msi_irqs/33", "msix\n")
    for irq, handler, cpus in [(30, "mmc0", "0"), (31, "lo-rx-0", "1"), (32, "lo0", "0"), (33, "mlx5_comp0", "0-3")]:
        board.write(f"proc/irq/{irq}/smp_affinity_list", f"{cpus}\n")
        (board.folder / f"proc/irq/{irq}/{handler}").mkdir()
    return board


@pytest.mark.parametrize(
    ("control", "files", "changed"),
    [
        ({"governor": "Performance"}, GOVERNORS, ["performance"] * 2),
        ({"irq_affinity": "3, 2"}, AFFINITIES, ["0", "2-3", "0", "2-3"]),
        ({"irq_affinity": "2;3"}, AFFINITIES, ["0", "2", "0", "3"]),
        ({"rps": "0,2-3"}, MASKS, ["d", "d"]),
        ({"rps": 0}, MASKS, ["1", "1"]),
        ({"port_file": "defer timeout", "value": "2 200"}, "sys/class/net/lo/[dt][ei][fm]*", ["2", "200"]),
        ({"rps": False}, MASKS, ["0", "0"]),
        ({"rx_queues": "rps_flow_cnt", "value": 4096}, FLOWS, ["4096"] * 2),
    ],
)
def test_all_are_set_and_each_gets_its_own_value_back_after_a_kill(board, control, files, changed):
    before = board.read(files)
    assert board.refusal(**control) == ""
    board.apply(**control)
    assert board.read(files) == changed
    assert "unrestored" not in board.claim("2 next")
    assert board.read(files) == before


@pytest.mark.parametrize(
    ("control", "why"),
    [
        ({"governor": "turbo"}, "no governor turbo. It has: ondemand performance powersave"),
        ({"rps": "2-4"}, "CPU 4 is not among the device's, 0-3"),
        ({"port_file": "threaded", "value": True}, "this kernel gives lo no threaded"),
        ({"irq_affinity": 7}, "CPU 7 is not among"),
        ({"rx_queues": "rps_flows", "value": 1}, "the receive queues of lo have no rps_flows"),
    ],
)
def test_what_the_device_lacks_is_refused(board, control, why):
    assert why in board.refusal(**control)


def test_an_interrupt_that_was_asked_for_before_the_port_had_its_name_is_found(board):
    board.write("proc/irq/106/smp_affinity_list", "0-3\n")
    (board.folder / "proc/irq/106/eth%d").mkdir()
    board.write(
        "proc/interrupts", "      CPU0 CPU1\n 30:  9  0  GICv2 305 Level  mmc0\n106:  7  0  rp1_irq_chip  6 Level  lo\n"
    )
    board.apply(irq_affinity=3)
    assert board.read(AFFINITIES) == ["3", "0", "3", "0", "3"]


@pytest.mark.parametrize("folder", ["ondemand", "policy0/ondemand"])
def test_a_governors_own_values_come_back_with_it(board, folder):
    threshold = board.write(f"sys/devices/system/cpu/cpufreq/{folder}/up_threshold", "50\n")
    for come_back in (lambda: board.apply(governor="ondemand"), board.leave):
        board.apply(governor="performance")
        # What the kernel gives a governor that starts anew.
        threshold.write_text("95\n")
        come_back()
        assert threshold.read_text() == "50\n"


def test_interrupts_are_not_set_against_irqbalance(board):
    board.write("proc/412/comm", "irqbalance\n")
    assert "Stop it first" in board.refusal(irq_affinity=1)


@pytest.mark.parametrize(
    "control", [{"governor": "performance"}, {"irq_affinity": 1}, {"file": "/proc/sys/kernel/hostnam?", "value": "x"}]
)
def test_a_namespace_leaves_its_hosts_settings_alone(board, control):
    board.in_namespace = True
    assert "a network namespace cannot set it" in board.refusal(**control)


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sets(st.integers(0, 100), min_size=1))
def test_a_list_of_cpus_and_its_mask_agree(board, cpus):
    listed = ",".join(map(str, cpus))
    assert board.apply(rps=listed) == as_cpu_list(listed)
    mask = "".join(group.zfill(8) for group in board.read(MASKS)[0].split(","))
    assert int(mask, 16) == sum(1 << cpu for cpu in cpus)


def test_a_pattern_sets_every_file_and_puts_back_the_bytes_of_each(board):
    contents = {"my dir/a b.conf": "one\r\n\n", "my dir/$(c).conf": "", "my dir/other": "x"}
    files = [board.write(name, text) for name, text in contents.items()]
    pattern = f"{board.folder}/my dir/*.conf"
    board.apply(file=pattern, value="1")
    later = board.write("my dir/later.conf", "mine")
    board.apply(file=pattern, value="2")
    assert [file.read_text() for file in (*files, later)] == ["2\n", "2\n", "x", "mine"]
    assert board.leave() == ""
    assert [file.read_bytes().decode() for file in files] == list(contents.values())


def test_a_pattern_that_matches_nothing_is_refused_and_a_name_with_brackets_is_no_pattern(board):
    assert "no file matches" in board.refusal(file=f"{board.folder}/*.none", value="1")
    assert board.apply(file=str(board.write("a[1]", "old")), value="new") == "new"


@pytest.mark.parametrize(
    ("key", "touches"),
    [
        ("/sys/class/net/*/mtu", True),
        ("/sys/class/n?t/eth[0-3]/mtu", True),
        ("/proc/sys/net/ipv4/conf/e*/rp_filter", True),
        ("/sys/class/net/eth1/queues/*/rps_cpus", False),
        ("/sys/class/net/cap*/mtu", False),
    ],
)
def test_a_pattern_may_reach_the_management_interface(key, touches):
    assert Setting("file", key, "").parameter.touches("eth0") == touches


@pytest.mark.parametrize(
    ("kind", "key", "asked", "held", "same"),
    [
        ("file", "/proc/irq/9/smp_affinity_list", "1,2", "1-2", True),
        ("file", "/proc/irq/9/smp_affinity_list", "0,1", "1", False),
        ("file", "/proc/irq/9/smp_affinity_list", "1,2", "12", False),
        ("file", "/sys/class/net/a/queues/rx-0/rps_cpus", "E", "00000000,0000000e", True),
        ("file", "/sys/class/net/a/queues/rx-0/rps_cpus", "1,0", "10", False),
        ("file", "/sys/module/a/parameters/b", "1", "Y", True),
        ("file", "/etc/mine", "1,000", "1000", False),
        ("sysctl", "net.ipv4.tcp_rmem", "1  2 3", "1 2 3", True),
        ("sysctl", "net.ipv4.tcp_fastopen", "0x201", "513", True),
        ("sysctl", "net.ipv4.ip_local_reserved_ports", "8080,8081", "8080-8081", True),
        ("sysctl", "net.core.somaxconn", "100", "128", False),
        ("nvpmodel", "", "1", "15W 0", False),
        ("ethtool", "ring.rx", "max", "256", False),
        ("irq_affinity", "", "1", "1;0-3", False),
    ],
)
def test_a_value_read_back_is_compared_as_its_type(kind, key, asked, held, same):
    assert Setting(kind, key, asked).parameter.holds(asked, held) == same
