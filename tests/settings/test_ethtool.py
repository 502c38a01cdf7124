import pytest

# An Intel card as ethtool 6.1 shows it. It ignores flow control while that is negotiated, counts its queues as
# combined, and forgets what was set on a queue that goes away.
ETHTOOL = r"""
show() { printf "$1" $(for name in "${@:2}"; do cat "nic/$name"; done); }
case $1 in
-g) printf 'Ring parameters for lo:\nPre-set maximums:\nRX:\t\t4096\nRX Mini:\tn/a\nTX:\t\t4096\n'
    show 'Current hardware settings:\nRX:\t\t%s\nRX Mini:\tn/a\nTX:\t\t512\nRX Buf Len:\t\t2048\n' G-rx ;;
-l) printf 'Pre-set maximums:\nRX:\t\tn/a\nTX:\t\tn/a\nCombined:\t2\n'
    show 'Current hardware settings:\nRX:\t\tn/a\nTX:\t\tn/a\nCombined:\t%s\n' L-combined ;;
-a) show 'Pause parameters for lo:\nAutonegotiate:\t%s\nRX:\t\t%s\nTX:\t\t%s\nRX negotiated:\ton\n' A-{autoneg,rx,tx} ;;
-c) show 'Coalesce parameters for lo:\nAdaptive RX: %s  TX: off\n\nrx-usecs: 3\nrx-frame-low: 7\n' C-adaptive-rx
    printf '\nCQE mode RX: n/a  TX: on\n' ;;
-x) show 'RX flow hash indirection table for lo:\n    0:  0  1\nRSS hash key:\n%s\nRSS hash function:\n' X-hkey ;;
-k) printf 'Features for lo:\nrx-checksumming: on\nlarge-receive-offload: off [fixed]\n\ttx-scatter-gather: on\n' ;;
*)  echo "$*" >>changes
    group=${1#-} && shift 2
    while (($#)); do echo "$2" >"nic/$group-$1" && shift 2; done
    [[ $(<nic/A-autoneg) == off ]] || echo on | tee nic/A-rx >nic/A-tx
    if [[ $group == L ]]; then
        queue=sys/class/net/lo/queues/rx-1
        if [[ $(<nic/L-combined) == 1 ]]; then rm -r $queue; else mkdir $queue && echo 0 >$queue/rps_cpus; fi
    fi ;;
esac
"""
AS_FOUND = {"A-autoneg": "on", "A-rx": "on", "A-tx": "on", "C-adaptive-rx": "on", "G-rx": "256", "L-combined": "2"}
AS_FOUND["X-hkey"] = "0a:1b:2c:3d"


@pytest.fixture
def intel(board):
    board.install("ethtool", ETHTOOL)
    for name, value in AS_FOUND.items():
        board.write(f"nic/{name}", f"{value}\n")
    yield board
    assert board.leave() == ""
    assert board.read("nic/*") == list(AS_FOUND.values())


@pytest.mark.parametrize(
    ("key", "present"),
    [
        ("ring.tx", "512"),
        ("ring.rx-buf-len", "2048"),
        ("features.rx", "on"),
        ("features.lro", "off"),
        ("coalesce.adaptive-tx", "off"),
        ("coalesce.cqe-mode-tx", "on"),
        ("coalesce.rx-frames-low", "7"),
    ],
)
def test_a_value_is_read_under_the_name_that_sets_it(intel, key, present):
    assert intel.shown(ethtool=key) == present


@pytest.mark.parametrize(
    ("key", "value", "why"),
    [
        ("ring.rx", 4096, ""),
        ("ring.rx-buf-len", 4096, ""),
        ("features.lro", False, ""),
        ("ring.rx", 8192, "the driver of lo takes ring.rx up to 4096, not 8192"),
        ("ring.rx-mini", 1, "the driver of lo has no ring.rx-mini"),
        ("features.lro", True, "the driver of lo has features.lro fixed at off"),
        ("coalesce.rx-usecs", "max", "the driver of lo names no maximum of coalesce.rx-usecs"),
    ],
)
def test_levels_are_checked_before_the_first_trial(intel, key, value, why):
    assert intel.refusal(ethtool=key, value=value) == why


def test_a_symmetric_hash_key_is_as_long_as_the_drivers_own(intel):
    intel.apply(ethtool="hkey", value="symmetric")
    assert intel.read("nic/X-hkey") == ["6d:5a:6d:5a"]


def test_adaptive_coalescing_is_a_switch(intel):
    assert intel.apply(ethtool="coalesce.adaptive-rx", value=False) == "off"


def test_flow_control_goes_off_and_the_link_is_reset_only_for_a_change(intel):
    for _ in range(2):
        for key in ("pause.rx", "pause.tx"):
            intel.apply(ethtool=key, value=False)
    # Negotiation is stopped only once the gentler ways have failed.
    changes = ["rx off", "rx off tx off", "rx off autoneg off tx on", "tx off"]
    assert intel.read("changes") == ["\n".join(f"-A lo {change}" for change in changes)]
    assert not intel.setting(ethtool="pause.rx", value=False).parameter.reset_between_setups


def test_flow_control_goes_off_although_it_reads_as_off_while_a_new_ring_has_the_link_down(intel):
    bounce = """
    if [[ $1 == -G ]]; then touch down; (sleep 1; rm down) &>/dev/null & fi
    if [[ $1 == -a && -e down ]]; then printf 'Autonegotiate: on\\nRX: off\\nTX: off\\n'; exit; fi
    """
    intel.install("ethtool", bounce + ETHTOOL)
    request = intel.request().add("eval", f"has_carrier() {{ [[ ! -e {intel.folder}/down ]]; }}")
    levels = {"ring.rx": 512, "pause.rx": False}
    intel.ask(request.apply(intel.setting(ethtool=key, value=value) for key, value in levels.items()))
    assert intel.read("nic/A-rx") == ["off"]


def test_max_is_the_drivers_own_and_is_set_once(intel):
    for _ in range(2):
        intel.apply(ethtool="ring.rx", value="max")
    assert intel.read("changes") == ["-G lo rx 4096"]


def test_an_older_record_leaves_negotiation_alone(intel):
    intel.write("nic/A-rx", "off\n")
    intel.record("ethtool", "pause.rx", "on")


def test_receive_queues_are_the_combined_ones_and_get_their_steering_back(board):
    board.install("ethtool", ETHTOOL)
    for name, value in AS_FOUND.items():
        board.write(f"nic/{name}", f"{value}\n")
    for queue, mask in enumerate("2c"):
        board.write(f"sys/class/net/lo/queues/rx-{queue}/rps_cpus", f"{mask}\n")
    board.apply(ethtool="channels.rx", value=1)
    assert board.read("sys/class/net/lo/queues/*/rps_cpus") == ["2"]
    assert board.leave() == ""
    assert board.read("sys/class/net/lo/queues/*/rps_cpus") == ["2", "c"]
