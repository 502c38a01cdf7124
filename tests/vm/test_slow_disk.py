"""A capture on a guest whose disk is as slow as an SD card."""

import pytest
from playbook import Project

from factorbench.lab.layout import GUEST

pytestmark = pytest.mark.vm

# 0.75 MB/s in the file.
CAPTURE = {
    "experiment": "disk",
    "workload": {"type": "tcpdump", "buffer_kib": 16384},
    "traffic": {"type": "tcpreplay", "pps": 500, "seconds": 4, "size": 1484},
    "response": {"metric": "sustained_loss_pct", "goal": "minimize"},
    "replicates": 1,
}


def test_what_only_the_page_cache_took_is_loss_to_come_and_the_disk_is_named(make_lab, tmp_path):
    project = Project(tmp_path, make_lab(vm=True, disk_mb_per_s=0.25).inventory)
    project.run(CAPTURE)
    (trial,) = project.host(GUEST).trials
    assert float(trial["loss_pct"]) == 0
    assert float(trial["sustained_loss_pct"]) == pytest.approx(200 / 3, abs=10)
    assert "The disk is the limit: it takes 0." in project.host(GUEST).log


def test_a_fast_disk_is_not_blamed(make_lab, tmp_path):
    project = Project(tmp_path, make_lab(vm=True).inventory)
    project.run(CAPTURE)
    (trial,) = project.host(GUEST).trials
    assert float(trial["written_mb_per_s"]) > 0.6 and "disk_loss_pct" not in trial
