"""When a soak gave way, and why. No board is here, so heat and memory are made-up slices."""

from statistics import fmean

import pytest

from factorbench.analysis.soak import Limits, Promise, judge
from factorbench.analysis.study import Limit

PROMISE = Promise("sustained_loss_pct", "minimize", 1, [0, 1, 2, 1, 1], 1)
CALM = {"loss_pct": 1, "temp_c": 60, "cpu_mhz": 1800, "mem_available_pct": 50, "iowait_pct": 1, "throttled": 0}
CALM |= {"processed_pps": 33_000}


def soaked(turn, **after):
    slices = [{"t_s": 10.0 * n, **CALM, **(after if n > turn else {})} for n in range(1, 41)]
    return judge(PROMISE, fmean(each["loss_pct"] for each in slices), slices, "loss_pct")


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ({}, "backlog"),
        ({"throttled": 1, "temp_c": 82}, "heat"),
        ({"cpu_mhz": 1200, "temp_c": 80}, "heat"),
        ({"mem_available_pct": 2}, "memory"),
        ({"iowait_pct": 24}, "disk"),
    ],
)
def test_it_names_the_moment_and_the_cause(after, cause):
    found = soaked(12, loss_pct=30, **after)
    assert (found.at_s, found.cause) == (120, cause)


def test_a_workload_that_slowed_is_told_from_a_buffer_that_filled():
    assert "slowed from 33,000 to 19,000 packets" in soaked(12, loss_pct=43, processed_pps=19_000).detail
    assert "buffer filled" in soaked(12, loss_pct=43, processed_pps=32_000).detail


def test_a_collapse_at_the_end_counts_though_the_mean_is_good():
    assert soaked(37, loss_pct=14).at_s == 370


def test_what_short_trials_differ_by_is_no_failure():
    assert soaked(0, loss_pct=2.5) is None


def test_a_drift_with_no_loss_is_not_blamed_on_a_backlog():
    slices = [{**CALM, "t_s": n, "loss_pct": 0, "arrived_pps": 1000} for n in range(10)]
    assert judge(Promise("power_w_mean", "minimize", 5), 7, slices, "power_w_mean").cause == "unknown"


def test_a_response_to_maximise_gives_way_downwards():
    promise = Promise("score", "maximize", 100, [99, 100, 101])
    assert promise.is_broken_by(80)
    assert not promise.is_broken_by(120)


def outcome(limit, usual, value, stretch=10):
    limits = Limits([limit], {limit.metric: usual}, stretch)
    metrics = {} if value is None else {limit.metric: value}
    return "broken" if limits.broken(metrics) else "unknown" if limits.doubt(metrics) else "kept"


@pytest.mark.parametrize(
    ("limit", "usual", "value", "expected"),
    [
        (Limit("peak_memory_mb", max=100), 50, 500, "broken"),
        (Limit("peak_memory_mb", max=100), 50, 90, "kept"),
        (Limit("undervoltage", max=0), 0, 1, "broken"),
        (Limit("drain_s", max=1), 0.2, 2, "broken"),
        # A total is held to its limit for each trial's length.
        (Limit("kernel_drops", max=0), 0, 1, "broken"),
        (Limit("kernel_drops", max=100), 50, 900, "kept"),
        (Limit("kernel_drops", max=100), 50, 1200, "broken"),
        (Limit("alerts", min=40), 40, 399, "kept"),
        (Limit("alerts", min=40), 40, 200, "broken"),
        (Limit("errors_total", max=10), 5, 50, "kept"),
        # The name does not say whether it is one.
        (Limit("queue", max=100), 50, 200, "broken"),
        (Limit("queue", max=100), 50, 5000, "broken"),
        (Limit("errors", max=0), 0, 1, "broken"),
        (Limit("errors", max=10), 5, 50, "unknown"),
        (Limit("accuracy", min=0.9), 0.95, 0.94, "kept"),
        (Limit("accuracy", min=0.9), 0.95, 0.8, "broken"),
        (Limit("accuracy", min=0.9), 0.95, None, "unknown"),
    ],
)
def test_every_limit_bears_on_a_soak(limit, usual, value, expected):
    assert outcome(limit, usual, value) == expected


def test_a_repeat_as_long_as_a_trial_has_the_limit_as_written():
    assert outcome(Limit("errors", max=10), 5, 11, stretch=1) == "broken"


def test_a_broken_limit_names_its_cause():
    assert Limits([Limit("peak_memory_mb", max=100)]).broken({"peak_memory_mb": 900}).cause == "memory"
