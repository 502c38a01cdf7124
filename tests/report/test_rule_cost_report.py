"""The files that `rule-costs` leaves, and what suricata-update makes of its disable.conf."""

import re
import subprocess
from dataclasses import replace

import pytest

from factorbench.analysis.rule_costs.findings import (
    Capacity,
    Costs,
    GroupCost,
    GroupSize,
    NamedRule,
    Proposal,
    Reload,
    RuleCost,
)
from factorbench.report import rule_costs
from factorbench.report.host import write_host
from factorbench.report.page import write_report
from factorbench.report.standing import standing
from factorbench.results.files import write_json
from factorbench.results.rule_costs import STAGE, CostsFolder
from factorbench.results.store import RunFolder

ODD = "<b>caf\N{LATIN SMALL LETTER E WITH ACUTE}</b> # $x$\n6"
COSTS = Costs(
    rules=(
        RuleCost(1, 1, ODD, "a", 30, (28, 32), 4, (), None),
        RuleCost(2, 3, "a setter", "a", 10, (9, 11), 0, (NamedRule("3", "its tester", 1),), None),
        RuleCost(4, 1, "a setter of many", "b", 5, (4, 6), 0, (NamedRule("5", "one of many", 0),) * 11, "flowbits"),
    ),
    groups=(GroupCost("a", 3, 41, (39, 43), 5, 2, 0.1, (NamedRule("7", "one of a group", 0),)),),
    proposal=Proposal(("1", "3:2", "3", "7"), 5, 39.5, (38, 41)),
    rule_count=6,
    packets=1000,
    alerts=9,
    us_per_packet=20,
    rules_pct=70,
    shared_pct=20,
    sizes=(GroupSize("a", 3, 2, 0.1),),
    unsplit=0,
    capacity=Capacity(100, 20_000, 150, 30_000, 50, (40, 60), 4, confirmed=True, saturated=True),
    reload=Reload(True, 250, 450, 300),
)


def stored(path, costs):
    folder = CostsFolder(RunFolder(path).host("pi4"))
    folder.host.path.mkdir()
    write_json(RunFolder(path).frozen_file, {"format_version": 1, "experiment": "ids-rule-costs"})
    write_json(folder.host.frozen_file, {})
    write_json(folder.host.status_file, {STAGE: "live trials"})
    folder.keep(costs)
    return folder


def test_suricata_update_disables_exactly_the_proposal(tmp_path):
    options = {2: "gid:3; flowbits:set,a;", 3: "flowbits:isset,a;", 4: "flowbits:set,b;", 5: "flowbits:isset,b;"}
    rules = (f'alert ip any any -> any any (msg:"m"; {options.get(sid, "")} sid:{sid};)\n' for sid in range(1, 8))
    (tmp_path / "all.rules").write_text("".join(rules))
    (tmp_path / "disable.conf").write_text(rule_costs.disable_conf(COSTS, "pi4"), encoding="ascii")
    (tmp_path / "none.yaml").write_text("%YAML 1.1\n---\n{}\n")
    # With a source of its own it fetches nothing.
    command = ["suricata-update", "--no-test", "--no-reload", "--url", (tmp_path / "all.rules").as_uri()]
    command += ["-D", tmp_path, "-o", tmp_path / "out", "-c", tmp_path / "none.yaml", "--ignore", "*-events.rules"]
    command += ["--ignore", "files.rules", "--disable-conf", tmp_path / "disable.conf"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Failed to parse" not in done.stdout + done.stderr
    assert re.findall(r"(?m)^alert .*sid:(\d);", (tmp_path / "out/suricata.rules").read_text()) == ["4", "5", "6"]


def test_the_log_and_the_report_give_the_gain_and_what_is_lost(tmp_path):
    folder = stored(tmp_path, COSTS)
    assert folder.costs() == COSTS
    headline = " ".join(write_host(folder.host).split())
    assert headline.startswith("pi4: Giving up 4 rules saves 39.5% of Suricata's CPU time (38.0 to 41.0), and loses 5")
    assert "confirm a gain of 50 Mbit/s" in headline and "grows from 250 to 450 MiB" in headline
    assert "1 # 30.0% of the CPU time (28.0 to 32.0), 4 alerts: <b>caf?" in folder.disable_file.read_text()
    page = write_report(tmp_path).read_text()
    assert "&lt;b&gt;caf" in page and "<b>caf" not in page and "gain confirmed" in page
    assert "capacity (Mbit/s)" in (folder.host.path / "plots/capacity_against_rules_given_up.svg").read_text()
    assert standing(folder.host).phase == "finished"


def test_a_run_under_way_has_no_proposal_yet(tmp_path):
    folder = stored(tmp_path, replace(COSTS, capacity=None, reload=None))
    assert write_host(folder.host) == "pi4: Not finished: live trials."
    assert not folder.disable_file.exists() and standing(folder.host).phase == "rule costs"


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"capacity": None}, "Too many live trials failed"),
        ({"capacity": replace(COSTS.capacity, confirmed=False, saturated=False)}, "could not outrun the sensor"),
        ({"reload": Reload(False, reason="out of memory")}, "does not survive a reload of its rules (out of memory)"),
        ({"proposal": None, "rules": ()}, "no single rule has a cost that can be told from noise"),
        ({"proposal": None, "rules": (), "rules_pct": 2}, "Hardly any rule looks at this traffic"),
    ],
)
def test_what_was_not_found_is_said(changed, words):
    assert words in " ".join(rule_costs.sentences(replace(COSTS, **changed)))
