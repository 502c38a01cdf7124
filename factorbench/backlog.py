"""What a trial's load would do if it never stopped.

A buffer is not capacity: a backlog, in a ring or in the page cache, is loss that is yet to come.
"""

from collections.abc import Mapping

DRAIN_SLACK_S = 0.1
"""A workload that keeps up can still be this far behind: it is handed packets in blocks, and may wait for the CPU."""
SHORTEST_TRIAL_S = 1.0
"""In less, the slack alone could hide a tenth of the load, and one stall looks like a backlog."""
_LENGTH_TOLERANCE = 0.9
_LARGE_FLUSH_BYTES = 2**20
_SHORTEST_LARGE_FLUSH_S, _SHORTEST_SMALL_FLUSH_S = 0.5, 3
"""A disk that empties the page cache sooner shows its delay, and not its speed."""


def disk(metrics: Mapping[str, float], written_bytes: int, flushed_bytes: int, flush_s: float) -> dict[str, float]:
    """`written_mb_per_s` and, where the disk had a backlog to work off, `disk_mb_per_s` and `disk_loss_pct`.

    The workload wrote `written_bytes` for the trial's packets. Afterwards the disk took `flushed_bytes` in `flush_s`.
    """
    if not _has_ledger(metrics):
        return {}
    wanted = written_bytes / 1e6 / _seconds(metrics)
    found = {"written_mb_per_s": round(wanted, 3)}
    shortest_s = _SHORTEST_LARGE_FLUSH_S if flushed_bytes >= _LARGE_FLUSH_BYTES else _SHORTEST_SMALL_FLUSH_S
    if wanted and flushed_bytes and flush_s >= shortest_s:
        taken = flushed_bytes / 1e6 / flush_s
        found["disk_mb_per_s"] = round(taken, 3)
        if taken < wanted:
            # Only the packets that were processed were written.
            found["disk_loss_pct"] = round(100 * (1 - _handled(metrics) * taken / wanted), 3)
    return found


def sustained(metrics: Mapping[str, float], pace: float | None = None) -> dict[str, float]:
    """`sustained_loss_pct`, `backlog_packets` and `processed_pps`, from a trial's ledger, `drain_s` and `disk`.

    `pace` is the share of the workload's CPU time that it spent during a stretch of the traffic, divided by the share
    of the packets that arrived in it: 1 if it keeps up. It is the better guide, since a workload drains faster once the
    kernel no longer takes the CPU to receive. Without it, the workload is taken to drain as fast as it worked.

    A trial that ends in a backlog and is too short to size it has no `sustained_loss_pct`.
    """
    if not _has_ledger(metrics):
        return {}
    seconds, drain_s, handled = _seconds(metrics), metrics.get("drain_s", 0), _handled(metrics)
    if handled == 1 and drain_s <= DRAIN_SLACK_S:
        in_time = 1.0
    elif pace is None:
        in_time = seconds / (seconds + drain_s)
    elif drain_s <= DRAIN_SLACK_S:
        # So little was left that the noise of `pace` could be larger.
        in_time = min(1.0, max(pace, seconds / (seconds + DRAIN_SLACK_S)))
    else:
        in_time = min(1.0, pace)
    # The slower of the workload and the disk sets the pace of both.
    kept = min(handled * in_time, 1 - metrics.get("disk_loss_pct", 0) / 100)
    found = {
        "backlog_packets": round(metrics["sent"] * (handled - kept)),
        "processed_pps": round(metrics["offered_pps"] * kept, 3),
    }
    # A backlog that took longer to work off than the traffic lasted is beyond doubt.
    is_plain = drain_s > seconds and in_time < 0.5
    if drain_s and seconds < _LENGTH_TOLERANCE * SHORTEST_TRIAL_S and not is_plain:
        return found
    return {"sustained_loss_pct": round(100 * (1 - kept), 9)} | found


def _has_ledger(metrics: Mapping[str, float]) -> bool:
    return "loss_pct" in metrics and bool(metrics.get("sent") and metrics.get("offered_pps"))


def _seconds(metrics: Mapping[str, float]) -> float:
    return metrics["sent"] / metrics["offered_pps"]


def _handled(metrics: Mapping[str, float]) -> float:
    return 1 - metrics["loss_pct"] / 100
