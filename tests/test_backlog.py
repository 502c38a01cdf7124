"""Sustained loss against a queue that is simulated, briefly and then for good."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.backlog import disk, sustained
from factorbench.experiment.checks import doubts
from factorbench.experiment.parsing import parse
from factorbench.run.inner.searches import loss_of


def trial(pps, seconds, busy_pps, drain_pps, buffer):
    """The metrics and the pace of a workload that handles `busy_pps` under traffic, and `drain_pps` after it."""
    sent, in_time = pps * seconds, min(pps, busy_pps) * seconds
    backlog = min(buffer, sent - in_time)
    metrics = {"sent": sent, "offered_pps": pps, "drain_s": backlog / drain_pps}
    return metrics | {"loss_pct": 100 * (1 - (in_time + backlog) / sent)}, in_time / (in_time + backlog)


@settings(derandomize=True)
@given(st.floats(1500, 20_000), st.floats(0, 10**6), st.floats(1, 2))
def test_the_buffer_and_the_speed_of_the_drain_do_not_move_it(pps, buffer, faster):
    found = sustained(*trial(pps, 1, 1000, 1000 * faster, buffer))
    assert found["sustained_loss_pct"] == pytest.approx(100 * (1 - 1000 / pps), abs=5)
    assert found["processed_pps"] == pytest.approx(1000, rel=0.1)


def test_with_no_pace_the_drain_time_stands_in():
    metrics, _ = trial(4000, 0.5, 1000, 1000, 10**6)
    assert metrics["loss_pct"] == 0
    assert sustained(metrics) == {"sustained_loss_pct": 75, "backlog_packets": 1500, "processed_pps": 1000}


def test_a_workload_that_keeps_up_loses_nothing_whatever_the_noise_in_its_pace():
    metrics = {"sent": 1000, "offered_pps": 1000, "loss_pct": 0, "drain_s": 0.04}
    assert sustained(metrics, 0.9) == {"sustained_loss_pct": 0, "backlog_packets": 0, "processed_pps": 1000}


def test_a_last_block_that_comes_a_second_late_is_no_second_of_backlog():
    metrics = {"sent": 1000, "offered_pps": 1000, "loss_pct": 0, "drain_s": 1.05}
    assert sustained(metrics, 0.98)["sustained_loss_pct"] == pytest.approx(2)


def test_half_a_second_can_show_that_nothing_is_left_and_cannot_size_a_small_backlog():
    metrics = {"sent": 500, "offered_pps": 1000, "loss_pct": 0}
    assert sustained(metrics | {"drain_s": 0})["sustained_loss_pct"] == 0
    assert "sustained_loss_pct" not in sustained(metrics | {"drain_s": 0.08}, 0.8)


@pytest.mark.parametrize(
    ("loss_pct", "flushed_mb", "flush_s", "lasting_pct"),
    [
        pytest.param(0, 5, 5, 200 / 3, id="the disk takes a third"),
        pytest.param(25, 5, 5, 75, id="and the workload had dropped some"),
        pytest.param(0, 12, 3, 0, id="the disk keeps up"),
        pytest.param(0, 0.1, 0.2, 0, id="little was left, so the flush shows only a delay"),
        pytest.param(0, 0.3, 2, 0, id="little was left, and the card was slow to answer"),
        pytest.param(0, 0.6, 4, 95, id="the disk is so slow that it took little in all that time"),
    ],
)
def test_what_is_still_to_be_written_is_loss_to_come(loss_pct, flushed_mb, flush_s, lasting_pct):
    metrics = {"sent": 8000, "offered_pps": 2000, "loss_pct": loss_pct, "drain_s": 0}
    metrics |= disk(metrics, 12e6, flushed_mb * 1e6, flush_s)
    assert sustained(metrics)["sustained_loss_pct"] == pytest.approx(lasting_pct, abs=0.01)


def test_a_rate_that_outruns_the_disk_is_not_held():
    assert loss_of({"loss_pct": "0", "disk_loss_pct": "60"}) == 60


@pytest.mark.parametrize(("metric", "seconds"), [("sustained_loss_pct", 1), ("loss_pct", 0.5)])
def test_trials_that_are_judged_by_it_are_made_long_enough(tmp_path, metric, seconds):
    keys = {"workload": "tcpdump", "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 0.5}}
    keys |= {"experiment": "short", "response": {"metric": metric, "goal": "minimize"}}
    experiment = parse(keys, "vars.yml", tmp_path)
    assert experiment.traffic_at({}).seconds == seconds
    assert any("each trial lasts 1 s" in doubt for doubt in doubts(experiment)) == (seconds == 1)


def test_without_a_ledger_there_is_none():
    assert sustained({"throughput_mbps": 90, "drain_s": 1}) == {}
