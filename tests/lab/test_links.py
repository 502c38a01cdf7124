import dpkt
import pytest
from playbook import on

RECEIVED = "cat /sys/class/net/cap0/statistics/rx_packets"


@pytest.fixture
def conversation(tmp_path):
    """100 frames, both ways between two stations that the lab does not know, with a wrong IP checksum."""
    stations = [bytes.fromhex("00005e005301"), bytes.fromhex("00005e005302")]
    packet = dpkt.ip.IP(src=bytes([198, 18, 0, 1]), dst=bytes([198, 18, 0, 2]), p=17, sum=1, data=bytes(40))
    with (tmp_path / "conversation.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for n in range(100):
            writer.writepkt(dpkt.ethernet.Ethernet(src=stations[n % 2], dst=stations[1 - n % 2], data=packet), n)
    return file.name


def replay(lab, capture):
    on(lab, "generator", f"tcpreplay --quiet --pps 5000 --intf1 to-sensor1 {capture}")


@pytest.mark.parametrize("router", [False, True])
def test_a_sensor_gets_what_is_sent_to_it_and_nothing_else(make_lab, conversation, router):
    lab = make_lab(router=router)
    replay(lab, conversation)
    assert [on(lab, sensor, RECEIVED) for sensor in lab.sensors] == ["100", "0"]

    refused = on(lab, "generator", "LC_ALL=C timeout 5 bash -c ': </dev/tcp/10.201.2.2/9' 2>&1; :")
    assert "Connection refused" in refused
    assert on(lab, "sensor2", RECEIVED) == "1"  # The SYN, with no ARP before it.
    for host in lab.layout.namespace_hosts:
        assert all(route.startswith("10.201.") for route in on(lab, host, "ip route").splitlines())


def test_the_router_can_drop_and_shape_on_its_port(make_lab, conversation):
    lab = make_lab(sensors=1, router=True)
    chain = 'chain out { type filter hook egress device "out-sensor1" priority 0; numgen inc mod 4 0 drop; }'
    on(lab, "router", f"nft 'table netdev test {{ {chain}; }}'")
    on(lab, "router", "tc qdisc add dev out-sensor1 root tbf rate 100mbit burst 32k latency 50ms")
    replay(lab, conversation)
    assert on(lab, "sensor1", RECEIVED) == "75"
    assert " 75 pkt" in on(lab, "router", "tc -statistics qdisc show dev out-sensor1")
