"""What kind of number a metric is. Code that treats metrics differently asks here, and reads no name itself.

The built-in metrics are listed. A user's own says what it is by its name, as the manual describes.
"""

import re
from enum import Enum, auto
from typing import Literal

Cause = Literal["backlog", "heat", "memory", "disk", "unknown"]
"""Why a sensor gave way."""

LOSS_POINTS = 1.0
"""The least rise in a loss that matters."""


class Kind(Enum):
    LOSS = auto()
    """The share of packets or alerts that was lost, in %."""
    DROP_RATE = auto()
    """Packets dropped per second."""
    LEVEL = auto()
    """Any other value that does not grow with a trial's length, such as a temperature or a latency."""
    DROPS = auto()
    """Packets dropped in the whole trial."""
    TOTAL = auto()
    """Any other value that grows in step with a trial's length."""
    UNKNOWN = auto()

    @property
    def is_level(self) -> bool:
        return self in (Kind.LOSS, Kind.DROP_RATE, Kind.LEVEL)

    @property
    def is_total(self) -> bool:
        return self in (Kind.DROPS, Kind.TOTAL)


_BUILT_IN = {
    Kind.LOSS: {"nic_drops_pct"},
    Kind.DROP_RATE: {"nic_drops_per_s", "kernel_drops_per_s"},
    Kind.LEVEL: {"throttled", "undervoltage", "drain_s", "load_s", "backlog_packets"},
    Kind.DROPS: {"nic_drops", "kernel_drops"},
    Kind.TOTAL: {
        *("sent", "processed", "delivered", "received", "rx_packets", "unaccounted", "merged", "unhandled"),
        *("retransmits", "router_packets", "router_drops", "router_drops_ideal"),
        *("alerts", "alerts_sent", "alerts_indexed", "missed_alerts", "flows", "flows_evicted", "flowless_packets"),
        *("cycles", "pid_cpu_s", "energy_j"),
    },
}
"""Those whose names do not follow `_NAMED`."""
_NAMED = {
    Kind.TOTAL: re.compile(r"_total$"),
    Kind.LOSS: re.compile(r"(loss|lost)_pct$"),
    Kind.LEVEL: re.compile(r"_(pct|pps|mbps|rps|mean|max|min|ms|us)$|_per_|latency|delay|peak_|mem_|memory|_rss|temp_"),
}
_CAUSES: dict[Cause, re.Pattern[str]] = {
    "heat": re.compile("temp_|throttled"),
    "memory": re.compile("mem_|memory|_rss"),
    "disk": re.compile("^disk_"),
    "backlog": re.compile("loss_pct|kernel_drops|backlog|drain_s"),
}


def kind_of(metric: str) -> Kind:
    for kind, names in _BUILT_IN.items():
        if metric in names:
            return kind
    for kind, pattern in _NAMED.items():
        if pattern.search(metric):
            return kind
    return Kind.UNKNOWN


def cause_of(metric: str) -> Cause:
    """What a broken limit on it points to."""
    for cause, pattern in _CAUSES.items():
        if pattern.search(metric):
            return cause
    return "unknown"
