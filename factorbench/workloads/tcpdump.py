"""tcpdump writing to a file."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from factorbench.fields import Count
from factorbench.jobs import Fault, Job, Output, TrialFailed
from factorbench.workloads.base import DELIVERED, Site, Tally, Workload
from factorbench.workloads.capturing import CaptureTool
from factorbench.workloads.sight import SEEN


class Tcpdump(CaptureTool):
    type: Literal["tcpdump"] = "tcpdump"
    buffer_kib: Annotated[Count, Field(le=2_097_151)] = 2048
    """The kernel's capture buffer (`-B`). Above 2,097,151 tcpdump fails or wraps."""
    immediate: bool = False
    """Hand each packet over at once, not in blocks (`--immediate-mode`)."""
    packet_buffered: bool = False
    """Write each packet at once (`-U`)."""
    nanoseconds: bool = False
    """Keep time stamps to the nanosecond (`--time-stamp-precision=nano`)."""

    METRICS = DELIVERED | SEEN
    # A part-filled block of the ring reaches tcpdump only when its one-second timeout ends.
    SETTLE_S = 1.1
    OLDEST = {"tcpdump": "4.7"}  # noqa: RUF012

    @property
    def settle_s(self) -> float:
        return Workload.SETTLE_S if self.immediate else self.SETTLE_S

    def programs(self) -> tuple[str, ...]:
        return ("tcpdump",)

    def job(self, site: Site) -> Job:
        switches = {
            "--immediate-mode": self.immediate,
            "-U": self.packet_buffered,
            "--time-stamp-precision=nano": self.nanoseconds,  # Its short form, --nano, came with 4.99.
        }
        file = f"{site.scratch}/trial.pcap"
        argv = (
            *("tcpdump", "-i", site.interface, "-Q", "in", "-n"),
            # Debian's build would drop to a user who cannot write the folder.
            *("-Z", "root", "-w", file.replace("%", "%%") if site.watch_every_s else file),
            # A soak starts the file anew every minute. -C would number it, and AppArmor wants it to end in .pcap.
            *(("-G", "60") if site.watch_every_s else ()),
            *("-B", str(self.buffer_kib), "-s", str(self.snaplen)),
            *(flag for flag, wanted in switches.items() if wanted),
            *(("--", self.filter) if self.filter else ()),
        )
        return Job(argv, ready="listening on ")

    def tally(self, site: Site) -> Tally:
        return Tally(
            signal="USR1", processed="([0-9]+) packets? captured", dropped="([0-9]+) packets? dropped by kernel"
        )

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        counts = {what: n for n, what in re.findall(r"^(\d+) packets? (.+)$", output.stderr, re.MULTILINE)}
        if not counts.keys() >= {"captured", "dropped by kernel"}:
            raise TrialFailed(Fault.WORKLOAD, f"tcpdump gave no packet counts: {output.last_words}")
        names = {"captured": "processed", "dropped by kernel": "kernel_drops", "received by filter": "delivered"}
        return {name: int(counts[what]) for what, name in names.items() if what in counts}
