"""Finds the IP and transport headers in an Ethernet frame, and those in its tunnels."""

from socket import IPPROTO_GRE, IPPROTO_IPIP, IPPROTO_IPV6, IPPROTO_UDP
from typing import NamedTuple

IPV4, IPV6, ARP = b"\x08\x00", b"\x86\xdd", b"\x08\x06"
VLAN = b"\x81\x00"
TAGS = (VLAN, b"\x88\xa8", b"\x91\x00")
HOP_BY_HOP, ROUTING, FRAGMENT, DESTINATION_OPTIONS = 0, 43, 44, 60
FIN, SYN, RST, PSH, ACK, CWR = 0x01, 0x02, 0x04, 0x08, 0x10, 0x80
GRE_HAS_CHECKSUM = 0x80
VXLAN_PORTS, GENEVE_PORT = (4789, 8472), 6081

_MPLS, PPPOE, _BRIDGED = b"\x88\x47", b"\x88\x64", b"\x65\x58"
_ERSPAN_2, _ERSPAN_3 = b"\x88\xbe", b"\x22\xeb"
_GRE_HAS_KEY, _GRE_HAS_SEQUENCE = 0x20, 0x10
_IN_PPP = {b"\x00\x21": IPV4, b"\x00\x57": IPV6}
_BY_VERSION = {4: IPV4, 6: IPV6}
_DEEPEST = 8

Frame = bytes | bytearray


class Datagram(NamedTuple):
    source: bytes
    destination: bytes
    protocol: int
    transport_at: int | None
    """Where in the frame the transport header starts. Only the first of a datagram's fragments has one."""
    is_fragment: bool
    at: int
    """Where the IP header starts."""
    end: int
    """Where it says that it ends, which is past the end of a cut frame. One that states no length fills the frame."""

    @property
    def is_ipv4(self) -> bool:
        return len(self.source) == 4


def payload_at(frame: Frame, at: int = 0) -> int:
    """Where the Ethernet header and its VLAN tags end. The two bytes before it are the payload's type."""
    start = at + 14
    while frame[start - 2 : start] in TAGS:
        start += 4
    return start


def datagram(frame: Frame) -> Datagram | None:
    """None unless a whole IP header follows the Ethernet header."""
    start = payload_at(frame)
    return _ip(frame, frame[start - 2 : start], start)


def datagrams(frame: Frame) -> list[Datagram]:
    """The frame's datagram, then any that it carries: in IP, GRE, ERSPAN, VXLAN or Geneve, behind MPLS or PPPoE."""
    found: list[Datagram] = []
    ip = _typed(frame, _BRIDGED, 0)
    while ip and len(found) < _DEEPEST:
        found.append(ip)
        ip = _carried_by(ip, frame)
    return found


def _typed(frame: Frame, kind: Frame, start: int) -> Datagram | None:
    """The datagram at `start`, where something of this Ethernet type begins."""
    if kind == _BRIDGED:
        start = payload_at(frame, start)
        kind = frame[start - 2 : start]
    if kind == PPPOE:
        kind, start = _IN_PPP.get(bytes(frame[start + 6 : start + 8]), b""), start + 8
    elif kind == _MPLS:
        while start + 4 < len(frame) and not frame[start + 2] & 1:
            start += 4
        start += 4
        kind = _BY_VERSION.get(frame[start] >> 4, b"") if start < len(frame) else b""
    return _ip(frame, kind, start)


def _carried_by(ip: Datagram, frame: Frame) -> Datagram | None:
    at = ip.transport_at
    if at is None or at + 20 > len(frame):
        return None
    if ip.protocol in (IPPROTO_IPIP, IPPROTO_IPV6):
        return _ip(frame, IPV4 if ip.protocol == IPPROTO_IPIP else IPV6, at)
    if ip.protocol == IPPROTO_GRE:
        flags, kind = frame[at], frame[at + 2 : at + 4]
        start = at + 4 + 4 * (flags & (GRE_HAS_CHECKSUM | _GRE_HAS_KEY | _GRE_HAS_SEQUENCE)).bit_count()
        if kind == _ERSPAN_2:  # Type I has the same number, but neither a sequence number nor a header.
            return _typed(frame, _BRIDGED, start + 8 if flags & _GRE_HAS_SEQUENCE else start)
        if kind == _ERSPAN_3:
            has_subheader = int.from_bytes(frame[start + 11 : start + 12]) & 1
            return _typed(frame, _BRIDGED, start + (20 if has_subheader else 12))
        return _typed(frame, kind, start)
    if ip.protocol == IPPROTO_UDP:
        port = frame[at + 2] << 8 | frame[at + 3]
        if port in VXLAN_PORTS:
            return _typed(frame, _BRIDGED, at + 16)
        if port == GENEVE_PORT:
            return _typed(frame, frame[at + 10 : at + 12], at + 16 + 4 * (frame[at + 8] & 0x3F))
    return None


def _ip(frame: Frame, kind: Frame, start: int) -> Datagram | None:
    ip = bytes(frame[start : start + 40])
    if kind == IPV4 and len(ip) >= 20 and 0x45 <= ip[0] <= 0x4F:
        length, flags = ip[2] << 8 | ip[3], ip[6] << 8 | ip[7]
        at = None if flags & 0x1FFF else start + 4 * (ip[0] & 0xF)
        end = start + length if length else len(frame)
        return Datagram(ip[12:16], ip[16:20], ip[9], at, bool(flags & 0x3FFF), start, end)
    if kind != IPV6 or len(ip) < 40:
        return None
    length = ip[4] << 8 | ip[5]
    protocol, at, is_fragment, end = ip[6], start + 40, False, start + 40 + length if length else len(frame)
    while protocol in (HOP_BY_HOP, ROUTING, FRAGMENT, DESTINATION_OPTIONS) and at + 8 <= len(frame):
        if protocol == FRAGMENT and int.from_bytes(frame[at + 2 : at + 4]) & 0xFFF8:
            return Datagram(ip[8:24], ip[24:], frame[at], None, True, start, end)
        is_fragment |= protocol == FRAGMENT
        protocol, at = frame[at], at + (8 if protocol == FRAGMENT else 8 * (frame[at + 1] + 1))
    return Datagram(ip[8:24], ip[24:], protocol, at, is_fragment, start, end)
