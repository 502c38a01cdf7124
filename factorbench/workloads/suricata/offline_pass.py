"""What Suricata sees: from an offline pass over a capture, and from the counters of what a full memcap turned away."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from factorbench.workloads.sight import Sight, Signature

ALERTS_FILE = "alerts.txt"
"""A line for each signature: its count, its sid and its message."""
AMOUNTS_FILE = "amounts.txt"
"""As read_capture.bash writes it."""

SEES_ALIKE = re.compile(
    r"runmode|max-pending-packets|autofp-scheduler|[ms]pm-algo|(threading|stats|logging)\..*"
    r"|detect\.(profile|sgh-mpm-.*|custom-values\..*|prefilter\..*|grouping\..*)|flow\.(managers|recyclers)"
    r"|af-packet\.0\.(threads|(ring|block|buffer|v2-block)-size|block-timeout|tpacket-v3|use-mmap|mmap-locked)"
)
"""The keys that change only how the work is done. Any other may change what is seen."""
WITHOUT_CHANCE = {
    "stream.reassembly.randomize-chunk-size": "no",
    "app-layer.protocols.http.libhtp.default-config.randomize-inspection-sizes": "no",
}
"""Otherwise two passes with the same options could differ by an alert."""

_TURNED_AWAY = (
    "tcp.ssn_memcap_drop",
    "tcp.segment_memcap_drop",
    "http.memcap",
    "ftp.memcap",
    "defrag.max_frag_hits",
    "decoder.event.afpacket.trunc_pkt",
)


def alert_counts(text: str) -> dict[str, float]:
    return {sid: count for count, sid, _ in _alerts(text)}


def _alerts(text: str) -> list[tuple[int, str, str]]:
    return [(int(count), sid, message) for count, sid, message in re.findall(r"(?m)^(\d+) ([\d:]+) ?(.*)$", text)]


def sight(stats: Mapping[str, Any], files: Mapping[str, str]) -> Sight:
    raised_at: dict[str, list[tuple[float, int]]] = defaultdict(list)
    totals = {}
    for kind, *values in map(json.loads, re.findall(r"(?m)^\[.*\]$", files[AMOUNTS_FILE])):
        if kind == "alert":
            raised_at[values[0]].append((values[1], values[2]))
        else:
            totals[kind] = values[0]
    alerts = _alerts(files[ALERTS_FILE])
    parsed = stats.get("app_layer", {})
    sessions = {name: count for name, count in parsed.get("flow", {}).items() if not name.startswith("failed")}
    bypassed = stats.get("flow_bypassed", {}).get("local_bytes", 0)
    amounts = {
        "alerts": {f"sid {sid}": count for count, sid, _ in alerts},
        # Or one signature that alerts all the time would hide the loss of the rare ones.
        "signatures that alert": {f"sid {sid}": 1 for _, sid, _ in alerts},
        "rules": {"": stats["detect"]["engines"][0]["rules_loaded"]},
        "sessions": sessions,
        "transactions": parsed.get("tx", {}),
        "bytes of packets": {"": stats["decoder"]["bytes"] - bypassed},
        "bytes of TCP streams": {"": totals["stream_bytes"]},
        "bytes of bodies and files": {"": totals["file_bytes"]},
        "lines in its logs": {"": totals["logged_lines"]},
    }
    signatures = {sid: Signature(message, raised_at[sid]) for _, sid, message in alerts}
    return Sight(amounts, stats["decoder"]["pkts"], signatures)


def starved_share(stats: Mapping[str, Any], counts: Mapping[str, float]) -> float:
    """Of the packets, or of the flows if that is more."""
    packets = counts["flowless_packets"] + sum(_counter(stats, name) for name in _TURNED_AWAY)
    return min(1, max(packets / (stats["decoder"]["pkts"] or 1), counts["flows_evicted"] / (counts["flows"] or 1)))


def _counter(stats: Any, name: str) -> float:
    """Versions differ in which they have."""
    for part in name.split("."):
        stats = stats.get(part, {})
    return float(stats or 0)
