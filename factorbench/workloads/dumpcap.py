"""Wireshark's dumpcap writing to a file."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from factorbench.fields import Count
from factorbench.jobs import Fault, Job, Output, TrialFailed
from factorbench.workloads.base import Site, Tally
from factorbench.workloads.capturing import CaptureTool
from factorbench.workloads.sight import SEEN

# dumpcap has no `-Q in`, and with the filter `inbound` libpcap 1.10 discards the ring's first block uncounted.
# So the sensor's own packets are told by their address. The shell opens the file because dumpcap gives up
# root's right to enter other users' folders.
_START = """\
interface=$1 filter=$2 file=$3 && shift 3 && read -r own <"/sys/class/net/$interface/address" &&
exec dumpcap -i "$interface" -f "not ether src $own${filter:+ and ($filter)}" "$@" 3>"$file"
"""
_COUNTS = re.compile(r"^Packets received/dropped on interface .*: (\d+)/\d+ \(pcap:(\d+)/", re.MULTILINE)


class Dumpcap(CaptureTool):
    type: Literal["dumpcap"] = "dumpcap"
    buffer_kib: Annotated[Count, Field(le=2047 * 1024)] = 2048
    """The kernel's capture buffer (`-B`). dumpcap takes whole MiB, so it is rounded up to a multiple of 1024."""
    format: Literal["pcapng", "pcap"] = "pcapng"
    """The format of the capture file."""

    METRICS = SEEN
    # A part-filled block of the ring reaches dumpcap within two of its 250 ms timeouts.
    SETTLE_S = 0.6
    OLDEST = {"dumpcap": "2.0"}  # noqa: RUF012

    def programs(self) -> tuple[str, ...]:
        return ("dumpcap",)

    def job(self, site: Site) -> Job:
        file = f"trial.{self.format}"
        argv = (
            *("sh", "-c", _START, "dumpcap", site.interface, self.filter, file),
            # A soak reads the running count, and keeps only the last 4 GB.
            *(
                ("-b", "filesize:1000000", "-b", "files:4", "-w", file)
                if site.watch_every_s
                else ("-q", "-w", "/dev/fd/3")
            ),
            *("-B", str(math.ceil(self.buffer_kib / 1024)), "-s", str(self.snaplen)),
            *(("-P",) if self.format == "pcap" else ()),
        )
        # "Capturing on" comes before the interface is open.
        return Job(argv, cwd=site.scratch, ready="^File: ")

    def tally(self, site: Site) -> Tally:
        return Tally(processed="Packets: ([0-9]+)")

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        counts = _COUNTS.search(output.stderr)
        if output.status or not counts:
            raise TrialFailed(Fault.WORKLOAD, f"dumpcap ended with status {output.status}: {output.last_words}")
        # Its other "drops" are packets that it read and did not write. They stay unaccounted.
        return {"processed": int(counts[1]), "kernel_drops": int(counts[2])}
