"""What the workloads that write packets to a file have in common."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from factorbench.analysis.study import Level
from factorbench.fields import Count
from factorbench.packets import files
from factorbench.packets.capture import Capture
from factorbench.workloads.base import Filtered, Workload
from factorbench.workloads.sight import Sight


class CaptureTool(Filtered):
    snaplen: Annotated[Count, Field(le=262_144)] = 262_144
    """Bytes kept of each packet (`-s`)."""

    def sight_options(self) -> dict[str, Level]:
        return super().sight_options() | {"snaplen": self.snaplen}

    def sight_of(self, capture: Capture) -> Sight:
        kept = sum(min(len(frame), self.snaplen) for *_, frame in files.Reader(capture.path))
        return Sight({"bytes": {"": kept}})

    def has_less_room_than(self, baseline: Workload) -> bool:
        return super().has_less_room_than(baseline) or self.snaplen < getattr(baseline, "snaplen", 0)

    def share_taken(self, metrics: Mapping[str, float]) -> float:
        share = super().share_taken(metrics)
        if not (metrics.get("merged") and metrics.get("offered_pps") and metrics["sent"] > metrics["merged"]):
            return share
        # Packets that the sensor has merged are longer than any in the capture.
        frame_bytes = metrics.get("offered_mbps", 0) * 1e6 / 8 / metrics["offered_pps"]
        merged_bytes = frame_bytes * metrics["sent"] / (metrics["sent"] - metrics["merged"])
        return share * self.snaplen / max(self.snaplen, merged_bytes)
