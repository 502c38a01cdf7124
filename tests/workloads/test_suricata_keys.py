"""Which keys and values the installed Suricata is taken to know."""

import subprocess
from pathlib import Path

import pytest

from factorbench.workloads.suricata import config_file, known_keys

pytestmark = pytest.mark.lab
STOCK = Path("/etc/suricata/suricata.yaml")
BODY = "app-layer.protocols.http.libhtp.default-config.response-body-limit"


@pytest.fixture(scope="module")
def stock():
    return config_file.values(config_file.read(STOCK), "eth0")


@pytest.fixture(scope="module")
def known(tmp_path_factory, stock):
    folder = tmp_path_factory.mktemp("words")
    subprocess.run(["sh", "-c", known_keys.LIST_WORDS], cwd=folder, check=True)
    return known_keys.Vocabulary(set((folder / known_keys.WORDS_FILE).read_text().split()), stock)


def test_the_stock_file_is_known_but_for_what_this_build_lacks(known, stock):
    keys = {key: value for key, value in stock.items() if not key.startswith(("dpdk", "napatech", "profiling"))}
    assert len(keys) > 200
    assert list(known.mistakes(keys)) == []


def test_keys_that_the_stock_file_does_not_set_are_known(known):
    keys = {
        "af-packet.0.tpacket-v3": "yes",
        "af-packet.0.block-size": "65536",
        "app-layer.protocols.http2.max-streams": "100",
        "app-layer.protocols.smb.max-read-size": "1mb",
        "app-layer.protocols.tls.encryption-handling": "bypass",
        "autofp-scheduler": "ippair",
        "flow.managers": "2",
        "mpm-algo": "ac-ks",
        "sensor-name": "cellar",
        "stream.midstream": "true",
        "vars.address-groups.MY_NET": "any",
    }
    assert list(known.mistakes(keys)) == []


@pytest.mark.parametrize(
    ("key", "nearest"),
    [
        ("max-pending-pakets", "max-pending-packets"),
        ("ring-size", "af-packet.0.ring-size"),
        ("af-packet.0.ring_size", "af-packet.0.ring-size"),
        ("af-packet.1.threads", "af-packet.0.threads"),
        ("stream.depth", "stream.reassembly.depth"),
        ("stream.reassembly.dept", "stream.reassembly.depth"),
        ("flow.hash_size", "flow.hash-size"),
        ("app-layer.protocols.htp.enabled", "app-layer.protocols.http.enabled"),
        ("app-layer.protocols.http.response-body-limit", BODY),
        (BODY.replace("limit", "limt"), BODY),
        ("app-layer.protocols.tls.encryption-handlin", "app-layer.protocols.tls.encryption-handling"),
        ("threading.set-cpu-afinity", "threading.set-cpu-affinity"),
    ],
)
def test_a_misspelt_or_misplaced_key_is_named_with_the_nearest(known, key, nearest):
    [mistake] = known.mistakes({key: "1"})
    assert f"no key '{key}'" in mistake
    assert mistake.endswith(f"Did you mean '{nearest}'?")


def test_a_value_that_would_be_ignored_is_named(known):
    [mistake] = known.mistakes({"app-layer.protocols.tls.encryption-handling": "bypas"})
    assert "'bypas'" in mistake
