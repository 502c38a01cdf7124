"""The alerts example against the real OpenSearch."""

import re

import pytest
from playbook import CHECKOUT, Project

from factorbench.lab import search_index

pytestmark = pytest.mark.opensearch


def test_a_starved_shipper_loses_alerts_and_the_index_agrees(make_lab, tmp_path):
    lab = make_lab(sensors=1)
    search_index.start(lab.layout)
    search_index.ask(lab.layout, "POST", "factorbench-theirs/_doc?refresh", "{}")

    def counts():
        search_index.ask(lab.layout, "POST", "_refresh")
        listed = search_index.ask(lab.layout, "GET", "_cat/indices?format=json")
        return {index["index"]: int(index["docs.count"]) for index in listed}

    project = Project(tmp_path, lab.inventory)
    project.run((CHECKOUT / "examples/alerts.yml").read_text(), keep=True, preflight=False)
    host, kept = project.host("sensor1"), counts()
    for trial in host.ok_trials:
        index = re.search(r"Made the index (\S+)", (host.path / f"output/{int(trial['trial']):05}.txt").read_text())[1]
        assert float(trial["alerts_indexed"]) == kept[index]
        assert float(trial["alerts_lost_pct"]) == pytest.approx(100 * (1 - kept[index] / float(trial["alerts"])))
        assert float(trial["alert_delay_s_mean"]) > 0.2
    verdict = host.verdict
    assert (verdict["outcome"], verdict["best"]["batch"]) == ("gain", 256)
    assert verdict["baseline"] > 10 > verdict["score"]

    project.run(factors=[], replicates=1, max_trials=None)
    assert project.host("sensor1").ok_trials
    assert counts() == kept and kept["factorbench-theirs"] == 1
