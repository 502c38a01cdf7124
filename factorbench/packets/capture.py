"""A capture file that is ready to replay, and what it holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from socket import IPPROTO_TCP
from typing import Literal, get_args

from factorbench.packets import headers

FrameKind = Literal["unhandled", "tagged_unhandled", "mergeable"]
"""Linux counts a frame that it has no protocol for as dropped, and one with a VLAN tag even while it is captured.
It may merge TCP segments and IP fragments before a workload counts them."""

_STEP = 256
_HANDLED = (headers.IPV4, headers.IPV6, headers.ARP)


@dataclass(frozen=True)
class Census:
    """The frames of a capture that a sensor's counters misreport. By default it tells of none."""

    packets: int = 1
    totals: Mapping[FrameKind, Sequence[int]] = field(default_factory=dict)
    """The number of each kind so far, after every 256 frames and at the end."""

    def most(self, kind: FrameKind, sent: float) -> int:
        """How many of the first `sent` frames of the looped capture can be of this kind."""
        if kind not in self.totals:
            return 0
        totals, (passes, rest) = self.totals[kind], divmod(round(sent), self.packets)
        return passes * totals[-1] + (min(rest, totals[(rest - 1) // _STEP]) if rest else 0)


@dataclass(frozen=True)
class Capture:
    path: Path
    packets: int
    bytes: int
    """The sum of the frame lengths without CRC, as tcpreplay counts them; not the size of the file."""
    sha256: str
    notes: tuple[str, ...] = ()
    """What was converted, in plain words."""
    span_s: float = 0
    """From the first frame's time stamp to the latest."""
    census: Census = field(default_factory=Census)
    cut: int = 0
    """How many of the packets lost the end of their payload when they were captured."""
    passes: int = 1
    """How many times over it holds one capture, each time with other flows."""

    def start_of_pass(self, number: int) -> int:
        """In bytes of the file, which is looped. A pcap file has a header of 24 bytes, and one of 16 for each frame."""
        return 24 + number % self.passes * ((self.bytes + 16 * self.packets) // self.passes)


class Survey:
    """Adds up frames, in the order in which they are sent."""

    def __init__(self) -> None:
        self.packets = self.bytes = self.cut = self._first_us = self._latest_us = 0
        self._totals: dict[FrameKind, list[int]] = {kind: [0] for kind in get_args(FrameKind)}

    def add(self, time_us: int, frame: bytes) -> None:
        if not self.packets:
            self._first_us = time_us
        elif not self.packets % _STEP:
            for totals in self._totals.values():
                totals.append(totals[-1])
        self.packets += 1
        self.bytes += len(frame)
        self._latest_us = max(self._latest_us, time_us)
        # Linux takes one VLAN tag off before it looks for a protocol.
        is_tagged = frame[12:14] in headers.TAGS[:2]
        if (frame[16:18] if is_tagged else frame[12:14]) not in _HANDLED:
            self._totals["unhandled"][-1] += 1
            self._totals["tagged_unhandled"][-1] += is_tagged
        if ip := headers.datagram(frame):
            self._totals["mergeable"][-1] += ip.is_fragment or ip.protocol == IPPROTO_TCP
            # A packet broker or an editor that slices packets also shortens their length on the wire.
            self.cut += ip.end > len(frame)

    def of(self, path: Path, sha256: str, notes: tuple[str, ...] = ()) -> Capture:
        census, span_s = Census(self.packets, self._totals), (self._latest_us - self._first_us) / 1e6
        return Capture(path, self.packets, self.bytes, sha256, notes, span_s, census, self.cut)
