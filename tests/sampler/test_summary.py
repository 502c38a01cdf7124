import contextlib
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.errors import FactorbenchError
from factorbench.samples import METRICS, summarise


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


def traffic(packets, **columns):
    return table(interval_s=[1] * len(packets), rx_packets=packets, rx_pps=packets, **columns)


def test_every_metric_comes_from_a_column_of_the_sampler(start):
    header = start().text
    assert summarise(header + ",".join("1" for _ in header.split(",")) + "\n", True) == dict.fromkeys(METRICS, 1)


def test_means_are_weighted_by_time_and_unknowns_left_out():
    text = table(interval_s=[1, 3, 1], power_w=[2, 6, ""], temp_c=["", "", ""])
    assert summarise(text, traffic=False) == {"power_w_mean": 5, "power_w_max": 6, "energy_j": 20}


def test_a_short_last_row_counts_but_sets_no_highest_rate():
    text = table(interval_s=[1, 0.002], pid_cpu_pct=[40, 500], pid_cpu_s=[0.4, 0.01], pid_rss_mb=[5, 9])
    summary = summarise(text, traffic=False)
    assert (summary["pid_cpu_pct_max"], summary["pid_cpu_s"], summary["pid_rss_mb_max"]) == (40, 0.41, 9)


@pytest.mark.parametrize(
    ("packets", "mean"),
    [
        ([0, 1000, 1000, 0, 0], 1000),
        ([3, 0, 1, 1000, 1000, 2, 0, 4], 1000),
        ([0, 200, 1000, 1000, 500, 0], 1000),
        ([0, 900, 0, 900, 0], 600),
        ([80, 0, 0, 0, *[1000] * 9, 0, 0, 90], 1000),
        ([0, 7, 0], 7),
        ([0, 0], 0),
    ],
    ids=["idle ends", "strays", "part rows", "a pause", "stray bursts", "one row", "nothing arrived"],
)
def test_the_window_of_the_traffic(packets, mean):
    summary = summarise(traffic(packets), traffic=True)
    assert (summary["rx_pps_mean"], summary["rx_packets"]) == (mean, sum(packets))


def test_peaks_and_counts_cover_the_drain():
    text = traffic([0, 900, 0], pid_cpu_pct=[0, 50, 99], temp_c=[40, 50, 60], throttled=[0, 0, 1])
    summary = summarise(text, traffic=True)
    assert (summary["pid_cpu_pct_max"], summary["temp_c_max"], summary["throttled"]) == (50, 60, 1)
    assert summarise(text, traffic=False)["pid_cpu_pct_max"] == 99


def test_dropped_packets_are_traffic_too():
    assert summarise(traffic([0, 900, 0, 0], nic_drops=[0, 0, 900, 0]), traffic=True)["rx_pps_mean"] == 450


@pytest.mark.parametrize(
    ("text", "packets"),
    [
        ("interval_s,rx_packets,undervoltage\n1,5,\n1,70", 5),
        ("interval_s,rx_packets,undervoltage\n1,5,\n1,70,", 75),
        ("interval_s,rx_packets\n1,5\n1,70", 5),
        ("interval_s,rx_packets\r\n\r\n1,5\r\n1\r\n", 5),
    ],
    ids=["torn", "whole but stripped", "perhaps torn", "through a terminal"],
)
def test_the_last_line(text, packets):
    assert summarise(text, traffic=False)["rx_packets"] == packets


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a header"),
        ("bash: not found\n", "bash: not found"),
        ("time,interval_s\n", "no rows"),
        ("time,interval_s\n1,1\nKilled,1\n", "line 3.*Killed"),
        ("time,interval_s\n1\n1,1\n", "line 2"),
        ("time,interval_s\n1,0\n", "above 0"),
        ("time,interval_s\nnan,1\n", "line 2"),
    ],
)
def test_nonsense_is_refused(text, cause):
    with pytest.raises(FactorbenchError, match=cause):
        summarise(text, traffic=True)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=30))
def test_any_series_has_a_window(packets):
    summary = summarise(traffic(packets), traffic=True)
    assert summary["rx_packets"] == sum(packets)
    assert min(packets) <= summary["rx_pps_mean"] <= summary["rx_pps_max"] <= max(packets)


@settings(derandomize=True, deadline=None)
@given(st.text('01,-.\n"e', max_size=30))
def test_any_text_gives_numbers_or_a_message(text):
    with contextlib.suppress(FactorbenchError):
        assert all(map(math.isfinite, summarise("interval_s,rx_packets\n" + text, traffic=True).values()))
