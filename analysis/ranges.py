"""The values that a metric can take, so that no interval reaches past them."""

from collections.abc import Collection
from math import inf

Interval = tuple[float, float]

_PERCENTAGES = (
    *("loss_pct", "sustained_loss_pct", "nic_drops_pct", "alerts_lost_pct", "iperf_loss_pct"),
    *("sys_cpu_pct_mean", "sys_cpu_pct_max", "iowait_pct_mean", "softirq_pct_mean", "gpu_pct_mean"),
    *("busiest_core_pct_mean", "busiest_core_softirq_pct_mean"),
    *("pid_mem_pct_mean", "pid_mem_pct_max", "mem_available_pct_min"),
)
_COUNTS = ("nic_drops", "nic_drops_per_s", "kernel_drops", "kernel_drops_per_s", "missed_alerts", "retransmits")
_RANGES = dict.fromkeys(_PERCENTAGES, (0.0, 100.0)) | dict.fromkeys(_COUNTS, (0.0, inf))


def possible_mean(metric: str, interval: Interval, measured: Collection[float]) -> Interval:
    """The part of an interval that the metric can take."""
    low, high = _range(metric, measured)
    return max(interval[0], low), min(interval[1], high)


def possible_change(metric: str, interval: Interval, measured: Collection[float]) -> Interval:
    """The part of an interval by which two means of the metric can differ."""
    low, high = _range(metric, measured)
    return max(interval[0], low - high), min(interval[1], high - low)


def _range(metric: str, measured: Collection[float]) -> Interval:
    """A value outside the range shows that the name is the user's own, for something else."""
    low, high = _RANGES.get(metric, (-inf, inf))
    return (low, high) if all(low <= value <= high for value in measured) else (-inf, inf)
