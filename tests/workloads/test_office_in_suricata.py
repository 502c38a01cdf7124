"""`mix: office` as Suricata itself reads it."""

import json
import re
import subprocess
from collections import Counter

import pytest

from factorbench.packets import files, office
from factorbench.traffic.base import CaptureOptions
from factorbench.traffic.tcpreplay import Tcpreplay
from factorbench.workloads.suricata.options import OWN_RULES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return Tcpreplay(mix="office").first_pass(CaptureOptions(tmp_path_factory.mktemp("office"), seed=7, mtu=1500))


def read(capture, folder, *settings):
    """Its events by type, its alerts by the last digits of their sids, and its counters."""
    command = ["suricata", "-c", "/etc/suricata/suricata.yaml", "-S", OWN_RULES, "-r", capture.path, "-l", folder]
    command += ["--runmode", "single", *(word for setting in settings for word in ("--set", setting))]
    subprocess.run(command, check=True, capture_output=True)
    events = [json.loads(line) for line in (folder / "eve.json").read_text().splitlines()]
    alerts = Counter(event["alert"]["signature_id"] % 100 for event in events if "alert" in event)
    return Counter(event["event_type"] for event in events), alerts, [e["stats"] for e in events if "stats" in e][-1]


def test_its_sessions_are_whole_and_valid_and_match_the_rules(capture, tmp_path):
    events, alerts, stats = read(capture, tmp_path)
    assert {name: count for name, count in stats["app_layer"]["flow"].items() if count} == {
        "http": 240,
        "tls": 240,
        "dns_udp": 480,
    }
    assert events["anomaly"] == stats["decoder"]["invalid"] == 0
    assert stats["tcp"]["invalid_checksum"] == stats["tcp"]["reassembly_gap"] == 0
    assert alerts == {4: 6, 5: 6, 6: 6, 7: 6, 8: 6, 9: 30, 10: 30}


def test_a_shallower_look_misses_the_deep_matches(capture, tmp_path):
    _, alerts, _ = read(capture, tmp_path, "stream.reassembly.depth=32kb")
    assert all(0 < alerts[sid] < 6 for sid in (4, 6))


def test_a_seed_gives_the_same_frames_and_they_fit_the_link(capture, tmp_path):
    assert office.generate(tmp_path, seed=7, mtu=9000).sha256 == capture.sha256
    assert max(len(frame) for *_, frame in files.Reader(office.generate(tmp_path, seed=8, mtu=1400).path)) == 1414


def test_it_stands_in_place_of_a_capture():
    assert Tcpreplay(mix="office").suited_to(tracks_flows=True).fresh_flows
    with pytest.raises(ValueError, match=re.escape("give pcap or mix, not both.")):
        Tcpreplay(mix="office", pcap="/site.pcap")
