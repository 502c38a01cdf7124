"""Turns the sampler's time series into one trial's metrics."""

import csv
import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from statistics import median_high
from typing import NamedTuple

from factorbench.errors import FactorbenchError

_Row = dict[str, float]

# The test traffic is the stretch whose rate stays above this share of the rate at its heart.
_STRAY_SHARE = 0.05
# A first or last row below this share of the rate between them held traffic for only part of its time.
_FULL_SHARE = 0.9


def _mean(rows: Sequence[_Row], column: str) -> float:
    return _integral(rows, column) / _seconds(rows)


def _integral(rows: Sequence[_Row], column: str) -> float:
    return math.fsum(row[column] * row["interval_s"] for row in rows)


def _sum(rows: Sequence[_Row], column: str) -> float:
    return math.fsum(row[column] for row in rows)


def _max(rows: Sequence[_Row], column: str) -> float:
    return max(row[column] for row in rows)


def _min(rows: Sequence[_Row], column: str) -> float:
    return min(row[column] for row in rows)


def _max_rate(rows: Sequence[_Row], column: str) -> float:
    """One clock tick or one packet in a row of a few milliseconds looks like a huge rate, so short rows are skipped."""
    usual = median_high(row["interval_s"] for row in rows)
    return _max([row for row in rows if row["interval_s"] >= usual / 2], column)


class _Metric(NamedTuple):
    column: str
    reduce: Callable[[Sequence[_Row], str], float]
    under_load: bool
    description: str


_METRICS = {
    "pid_cpu_pct_mean": _Metric("pid_cpu_pct", _mean, True, "mean CPU of the workload (% of one core)"),
    "pid_cpu_pct_max": _Metric("pid_cpu_pct", _max_rate, True, "highest CPU of the workload (% of one core)"),
    "pid_cpu_s": _Metric("pid_cpu_s", _sum, False, "CPU time of the workload and its children (s)"),
    "sys_cpu_pct_mean": _Metric("sys_cpu_pct", _mean, True, "mean CPU of the device (% of all cores)"),
    "sys_cpu_pct_max": _Metric("sys_cpu_pct", _max_rate, True, "highest CPU of the device (% of all cores)"),
    "iowait_pct_mean": _Metric("iowait_pct", _mean, True, "mean time waiting for disks (% of all cores)"),
    "softirq_pct_mean": _Metric("softirq_pct", _mean, True, "mean time in soft interrupts (% of all cores)"),
    "busiest_core_pct_mean": _Metric("busiest_core_pct", _mean, True, "mean load of the busiest core (%)"),
    "busiest_core_softirq_pct_mean": _Metric(
        "busiest_core_softirq_pct", _mean, True, "mean time of the busiest core in soft interrupts (%)"
    ),
    "pid_mem_pct_mean": _Metric("pid_mem_pct", _mean, True, "mean resident memory of the workload (% of RAM)"),
    "pid_mem_pct_max": _Metric("pid_mem_pct", _max, False, "peak resident memory of the workload (% of RAM)"),
    "pid_rss_mb_max": _Metric("pid_rss_mb", _max, False, "peak resident memory of the workload (MiB)"),
    "mem_available_mb_min": _Metric("mem_available_mb", _min, False, "least available memory (MiB)"),
    "mem_available_pct_min": _Metric("mem_available_pct", _min, False, "least available memory (% of RAM)"),
    "rx_pps_mean": _Metric("rx_pps", _mean, True, "mean receive rate (packets/s)"),
    "rx_pps_max": _Metric("rx_pps", _max_rate, True, "highest receive rate (packets/s)"),
    "rx_mbps_mean": _Metric("rx_mbps", _mean, True, "mean receive rate (Mbit/s)"),
    "rx_mbps_max": _Metric("rx_mbps", _max_rate, True, "highest receive rate (Mbit/s)"),
    "rx_packets": _Metric("rx_packets", _sum, False, "received by the interface (packets)"),
    "nic_drops": _Metric("nic_drops", _sum, False, "dropped by the interface and its driver (packets)"),
    "temp_c_mean": _Metric("temp_c", _mean, True, "mean CPU temperature (degrees C)"),
    "temp_c_max": _Metric("temp_c", _max, False, "peak CPU temperature (degrees C)"),
    "power_w_mean": _Metric("power_w", _mean, True, "mean power of the board (W)"),
    "power_w_max": _Metric("power_w", _max, True, "highest power of the board (W)"),
    "energy_j": _Metric("power_w", _integral, False, "energy that the board used (J)"),
    "cpu_power_w_mean": _Metric("cpu_power_w", _mean, True, "mean power of the CPU rail (W)"),
    "cpu_mhz_mean": _Metric("cpu_mhz", _mean, True, "mean CPU clock (MHz)"),
    "cpu_mhz_min": _Metric("cpu_mhz", _min, True, "lowest CPU clock (MHz)"),
    "gpu_pct_mean": _Metric("gpu_pct", _mean, True, "mean GPU load (%)"),
    "throttled": _Metric("throttled", _max, False, "the board slowed itself down (0 or 1)"),
    "undervoltage": _Metric("undervoltage", _max, False, "the supply voltage fell too low (0 or 1)"),
}

METRICS: dict[str, str] = {name: metric.description for name, metric in _METRICS.items()}


def summarise(csv_text: str, traffic: bool, more: Sequence[str] = ()) -> dict[str, float]:
    """The metrics of one run of the sampler. Those whose sensor is missing are left out.

    With `traffic`, means and the extremes of rates cover only the rows in which the test traffic arrived.
    `more` names columns that are not the sampler's own, and each gives a mean and a maximum.
    """
    rows = _parse(csv_text)
    loaded = _traffic_rows(rows) if traffic else rows
    summary = {}
    reductions = {"mean": _mean, "max": _max}
    added = {f"{column}_{end}": _Metric(column, how, True, "") for column in more for end, how in reductions.items()}
    for name, metric in (added | _METRICS).items():
        known = [row for row in (loaded if metric.under_load else rows) if metric.column in row]
        if known:
            summary[name] = round(metric.reduce(known, metric.column), 6)
    return summary


def length_s(csv_text: str) -> float:
    """How long the sampler ran."""
    return _seconds(_parse(csv_text))


def _parse(csv_text: str) -> list[_Row]:
    try:
        lines = [(number, cells) for number, cells in enumerate(csv.reader(csv_text.splitlines()), 1) if cells]
    except csv.Error as error:
        raise FactorbenchError(f"sampler output: not CSV ({error}). Run gather_stats.bash on the device.") from error
    header = lines[0][1] if lines else []
    if "interval_s" not in header:
        raise FactorbenchError(
            f"sampler output: expected a header with 'interval_s', found {csv_text[:120]!r}. "
            "Run gather_stats.bash on the device to see why."
        )
    body = lines[1:]
    # A shell or Ansible may have stripped the last newline. The sampler ends its rows in a flag, which cannot be cut.
    if body and not csv_text.endswith("\n") and (len(body[-1][1]) < len(header) or header[-1] != "undervoltage"):
        body.pop()
    if body and len(body[-1][1]) < len(header):
        body.pop()
    if not body:
        raise FactorbenchError("sampler output: no rows. The sampler was killed; stop it with TERM or INT.")
    return [_parse_row(header, cells, number) for number, cells in body]


def _parse_row(header: list[str], cells: list[str], number: int) -> _Row:
    try:
        row = {column: float(cell) for column, cell in zip(header, cells, strict=True) if cell}
    except ValueError:
        row = {}
    if row.get("interval_s", 0) <= 0 or not all(map(math.isfinite, row.values())):
        raise FactorbenchError(
            f"sampler output, line {number}: expected {len(header)} numbers or empty cells with interval_s above 0, "
            f"found {','.join(cells)[:120]!r}. Check that nothing else writes to the sampler's output."
        )
    return row


def _seconds(rows: Sequence[_Row]) -> float:
    return _sum(rows, "interval_s")


def _arrived(row: _Row) -> float:
    return row.get("rx_packets", 0) + row.get("nic_drops", 0)


def _rate(rows: Sequence[_Row]) -> float:
    return sum(map(_arrived, rows)) / _seconds(rows)


def _traffic_rows(rows: list[_Row]) -> list[_Row]:
    """The stretch that holds the test traffic, with any pauses inside it; every row if nothing arrived."""
    so_far = list(accumulate(map(_arrived, rows)))
    if so_far[-1] <= 0:
        return rows
    first, last = (next(i for i, count in enumerate(so_far) if count >= share * so_far[-1]) for share in (0.05, 0.95))
    floor = _STRAY_SHARE * _rate(rows[first : last + 1])
    window = rows[first - _reach(rows[:first][::-1], floor) : last + 1 + _reach(rows[last + 1 :], floor)]
    if inner := window[1:-1]:
        full = _FULL_SHARE * _rate(inner)
        return window[_rate(window[:1]) < full : len(window) - (_rate(window[-1:]) < full)]
    return window


def _reach(outward: Sequence[_Row], floor: float) -> int:
    """How many of these rows to take in: as many as give the most packets beyond a rate of `floor`."""
    surplus = list(accumulate((_arrived(row) - floor * row["interval_s"] for row in outward), initial=0.0))
    return surplus.index(max(surplus))
