"""Which af-packet entry a patch changes."""

import pytest
import yaml

from factorbench.workloads.suricata.config_edits import edited

ETH0, CAP0, DEFAULT = ({"interface": name} for name in ("eth0", "cap0", "default"))
ONE, TWO = {"threads": 1}, {"threads": 2}


@pytest.mark.parametrize("flow", [False, True, None])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([ETH0 | ONE, CAP0 | ONE, DEFAULT | ONE], [ETH0 | ONE, CAP0 | TWO, DEFAULT | ONE]),
        ([DEFAULT | ONE, CAP0], [DEFAULT | ONE, CAP0 | TWO]),
        ([CAP0, CAP0 | ONE], [CAP0 | TWO, CAP0 | ONE]),
        ([ETH0, DEFAULT | ONE], [ETH0, DEFAULT | ONE, CAP0 | TWO]),
        ([ETH0 | TWO], [ETH0 | TWO, CAP0 | TWO]),
        ([ETH0, DEFAULT | TWO], [ETH0, DEFAULT | TWO]),
        ([CAP0 | ONE, DEFAULT | TWO], [CAP0 | TWO, DEFAULT | TWO]),
        ([], [CAP0 | TWO]),
        (None, [CAP0 | TWO]),
    ],
)
def test_the_port_gets_the_level_and_no_other_port_does(before, after, flow):
    text = yaml.safe_dump({"af-packet": before, "z": 1}, default_flow_style=flow).replace(" null", " ")
    text = edited(text, {"af-packet.0.threads": "2"}, "cap0")
    assert yaml.safe_load(text) == {"af-packet": after, "z": 1}


def test_a_new_entry_goes_below_the_comments_of_the_last_one():
    text = "af-packet:\n  - interface: default\n    #threads: auto\n\n# Next.\nz: 1\n"
    assert edited(text, {"af-packet.0.threads": "2", "af-packet.0.ring-size": "9"}, "cap0") == text.replace(
        "auto\n", "auto\n  - interface: cap0\n    threads: 2\n    ring-size: 9\n"
    )


def test_a_key_that_comes_again_is_changed_where_it_counts():
    assert edited("a: 1\nb: {c: 1}\na: 1\nb.c: 1\n", {"a": "2", "b.c": "2"}, "") == "a: 1\nb: {c: 1}\na: 2\nb.c: 2\n"


@pytest.mark.parametrize(("text", "key"), [("a: {b: 1}\na: {c: 1}\n", "a.b"), ("a: [1]\n", "a.5"), ("a: [1]\n", "a.b")])
def test_a_key_that_suricata_would_not_read_there_is_refused(text, key):
    with pytest.raises(ValueError):
        edited(text, {key: "2"}, "cap0")
