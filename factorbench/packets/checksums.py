"""Finishes the checksums and lengths that a host left to its network card.

A capture made on that host shows them unfinished, though the wire had them right, and an IDS skips such packets.
A packet that was corrupt on the wire stays so, since rules and evasions depend on that.
"""

from collections import Counter
from collections.abc import Collection
from socket import IPPROTO_GRE, IPPROTO_TCP, IPPROTO_UDP

from factorbench.packets import headers
from factorbench.packets.headers import Datagram, Frame

_PLACE = {IPPROTO_TCP: 16, IPPROTO_UDP: 6, IPPROTO_GRE: 4}
"""Of the checksum in each header."""


def checksum(data: Frame) -> bytes:
    """RFC 1071's sum is the remainder by 0xFFFF, which is far quicker. It is never 0, which to UDP means "none"."""
    return (0xFFFF - _sum(data)).to_bytes(2)


def _sum(data: Frame) -> int:
    return (int.from_bytes(data) << 8 * (len(data) % 2)) % 0xFFFF


def place_in(frame: Frame, ip: Datagram) -> int | None:
    """Where the checksum of the datagram's TCP, UDP or GRE lies, if it has one."""
    if ip.transport_at is None or ip.protocol not in _PLACE:
        return None
    at = ip.transport_at + _PLACE[ip.protocol]
    if at + 2 > min(len(frame), ip.end):
        return None
    if ip.protocol == IPPROTO_GRE:
        return at if frame[ip.transport_at] & headers.GRE_HAS_CHECKSUM else None
    return at if ip.protocol == IPPROTO_TCP or any(frame[at : at + 2]) else None


class Mender:
    """Mends a capture's frames one by one, and learns meanwhile whose checksums cannot be trusted."""

    def __init__(self, distrusted: Collection[bytes] = ()) -> None:
        """Every wrong checksum from the `distrusted` addresses is mended, whatever it looks like."""
        self._distrusted = distrusted
        self._more_wrong_than_right: Counter[bytes] = Counter()

    @property
    def suspects(self) -> set[bytes]:
        """The senders of whose packets most were left wrong. No wire does that; a driver or an anonymiser does."""
        return {sender for sender, excess in self._more_wrong_than_right.items() if excess > 1}

    def mended(self, frame: bytes, *, is_altered: bool = False) -> bytes:
        """A frame that `is_altered` was merged or padded, so no checksum in it can be expected to be right."""
        copy = bytearray(frame)
        # From the inside out, for a tunnel's checksum covers those that it carries.
        for ip in reversed(headers.datagrams(frame)):
            is_altered |= _state_length(copy, ip) or copy != frame
            always = is_altered or ip.source in self._distrusted
            is_right = [_mend_header(copy, ip, always), _mend_transport(copy, ip, always)]
            self._more_wrong_than_right[ip.source] += -1 if all(is_right) else 1
        return bytes(copy)


def _state_length(frame: bytearray, ip: Datagram) -> bool:
    """With segmentation offload, a sender's capture may state no length. Returns whether this one now has one."""
    at, length = (ip.at + 2, ip.end - ip.at) if ip.is_ipv4 else (ip.at + 4, ip.end - ip.at - 40)
    if ip.protocol != IPPROTO_TCP or any(frame[at : at + 2]) or not 0 < length <= 0xFFFF:
        return False
    frame[at : at + 2] = length.to_bytes(2)
    return True


def _mend_header(frame: bytearray, ip: Datagram, always: bool) -> bool:
    """Returns whether it is right afterwards."""
    at, end = ip.at + 10, ip.at + 4 * (frame[ip.at] & 0xF)
    if not ip.is_ipv4 or end > len(frame) or not _sum(frame[ip.at : end]):
        return True
    if any(frame[at : at + 2]) and not always:
        return False
    frame[at : at + 2] = checksum(frame[ip.at : at] + frame[at + 2 : end])
    return True


def _mend_transport(frame: bytearray, ip: Datagram, always: bool) -> bool:
    """Returns False only for one that is left wrong."""
    at, start = place_in(frame, ip), ip.transport_at
    # Linux finishes a checksum before it makes fragments. With a routing header, the sum is over another address.
    is_routed = not ip.is_ipv4 and frame[ip.at + 6] == headers.ROUTING
    if at is None or start is None or ip.is_fragment or is_routed or ip.end > len(frame):
        return True
    addressed = 0 if ip.protocol == IPPROTO_GRE else _sum(ip.source + ip.destination) + ip.protocol
    pseudo_header = 0 if ip.protocol == IPPROTO_GRE else addressed + ip.end - start
    total, stated = pseudo_header + _sum(frame[start : ip.end]), _sum(frame[at : at + 2])
    if not total % 0xFFFF:
        return True
    # The card is handed the pseudo-header's sum: without the length if it is also to make the segments.
    if stated not in (0, pseudo_header % 0xFFFF, addressed % 0xFFFF) and not always:
        return False
    right = -(total - stated) % 0xFFFF
    frame[at : at + 2] = (right or 0xFFFF if ip.protocol == IPPROTO_UDP else right).to_bytes(2)
    return True
