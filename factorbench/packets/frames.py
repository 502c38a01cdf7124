"""Turns a captured packet into Ethernet frames that a link of a given MTU carries.

tcprewrite 4.4.3 cannot be relied on for this: it stops at a VLAN tag and at Linux cooked v2, fails on cooked v1 and
raw IP, and its IPv6 fragments overshoot the size that suits IPv4.
"""

import struct
from collections.abc import Callable, Iterator
from enum import Enum

from factorbench.packets import segments
from factorbench.packets.checksums import Mender, checksum
from factorbench.packets.files import ETHERNET
from factorbench.packets.headers import (
    DESTINATION_OPTIONS,
    FRAGMENT,
    HOP_BY_HOP,
    IPV4,
    IPV6,
    ROUTING,
    TAGS,
    VLAN,
    payload_at,
)

# Locally administered unicast addresses. A sensor sees frames for another host, and neither answers nor forwards them.
NOBODY = bytes.fromhex("02fb00000002 02fb00000001")
_LINK_LOCAL = bytes.fromhex("0180c20000")  # IEEE 802.1D: no bridge forwards the first 16 of these addresses.
_MAC_CONTROL = b"\x88\x08"
_CRC_BYTES = 4


class Repair(Enum):
    """Each value is the note that users read, with a place for the number of packets."""

    REFRAMED = "Gave {} a new Ethernet header in place of a Linux cooked, loopback or missing one."
    PADDED = "Padded {} that a snap length had cut, with zeros, to the length on the wire."
    CHECKSUMS = "Finished the checksums of {}, which offloads had left to a network card."
    SEGMENTED = "Split {} longer than the MTU into TCP segments."
    FRAGMENTED = "Split {} longer than the MTU into IP fragments."
    TRIMMED = "Took a trailer beyond the MTU, such as a CRC, off {}."
    CUT = "Cut {} to the MTU, where IP fragments were not possible."
    LEFT_OUT = "Left out {} too short to hold a link header."
    PAUSE = "Left out {} of flow control (pause frames), which a port obeys and does not count."
    READDRESSED = (
        "Changed a MAC address in {}: it was the sensor's own, or one that no switch forwards, as with LLDP and STP."
    )


def _from_ip(packet: bytes) -> bytes:
    return NOBODY + (IPV6 if packet[0] >> 4 == 6 else IPV4) + packet if packet else b""


def _from_cooked(packet: bytes, protocol_at: int, header: int) -> bytes:
    if len(packet) < header:
        return b""
    protocol = packet[protocol_at : protocol_at + 2]
    if int.from_bytes(protocol) < 0x600:  # Linux's own numbers, for frames such as 802.2 that carry a length instead.
        protocol = min(len(packet) - header, 1500).to_bytes(2)
    return NOBODY + protocol + packet[header:]


# By the numbers of tcpdump.org's list of link types.
TO_ETHERNET: dict[int, Callable[[bytes], bytes]] = {
    ETHERNET: lambda packet: packet,
    113: lambda packet: _from_cooked(packet, protocol_at=14, header=16),
    276: lambda packet: _from_cooked(packet, protocol_at=0, header=20),
    **dict.fromkeys((12, 14, 101, 228, 229), _from_ip),
    **dict.fromkeys((0, 108), lambda packet: _from_ip(packet[4:])),
}


def repair(
    link: int, wire: int, packet: bytes, mtu: int, number: int, sensor_mac: bytes, mender: Mender
) -> tuple[list[bytes], list[Repair]]:
    """The frames to send for the `number`th packet of a capture, and what had to be done to get them."""
    frames, repairs = _fitted(link, wire, packet, mtu, number, mender)
    if not frames:
        return frames, repairs
    if frames[0][12:14] == _MAC_CONTROL:
        return [], [Repair.PAUSE]
    addresses = _deliverable(frames[0][:6], frames[0][6:12], sensor_mac)
    if frames[0].startswith(addresses):
        return frames, repairs
    return [addresses + frame[12:] for frame in frames], [*repairs, Repair.READDRESSED]


def _deliverable(destination: bytes, source: bytes, sensor_mac: bytes) -> bytes:
    """A sensor answers frames to its address, and takes those from it for its own. A bridge drops a bad source."""
    if destination == sensor_mac or (destination.startswith(_LINK_LOCAL) and destination[5] < 16):
        destination = NOBODY[:6]
    if source == sensor_mac or source[0] & 1 or not any(source):
        source = NOBODY[6:]
    return destination + source


def _fitted(
    link: int, wire: int, packet: bytes, mtu: int, number: int, mender: Mender
) -> tuple[list[bytes], list[Repair]]:
    frame = TO_ETHERNET[link](packet)
    # Linux discards a tagged frame unless two bytes follow the inner type.
    if len(frame) < (20 if frame[12:14] in TAGS else 14):
        return [], [Repair.LEFT_OUT]
    repairs = [] if link == ETHERNET else [Repair.REFRAMED]
    if wire > len(packet):
        frame += bytes(wire - len(packet))
        repairs.append(Repair.PADDED)
    # A packet socket allows four bytes more for an 802.1Q tag, and for no other.
    limit = mtu + 14 + 4 * (frame[12:14] == VLAN)
    if pieces := segments.split(frame, limit) if len(frame) > limit else []:
        return pieces, [*repairs, Repair.SEGMENTED]
    captured, frame = frame, mender.mended(frame, is_altered=wire > len(packet) or len(frame) > limit + _CRC_BYTES)
    if frame != captured and wire <= len(packet):
        repairs.append(Repair.CHECKSUMS)
    if len(frame) <= limit:
        return [frame], repairs
    start = payload_at(frame)
    header, body, room = frame[:start], frame[start:], limit - start
    if header.endswith(IPV4) and len(body) >= 20 and body[0] >> 4 == 4:
        pieces = _split_ipv4(body, room)
    elif header.endswith(IPV6) and len(body) >= 40:
        pieces = _split_ipv6(body, room, number)
    if not pieces:
        return [frame[:limit]], [*repairs, Repair.CUT]
    return [header + piece for piece in pieces], [*repairs, Repair.FRAGMENTED if pieces[1:] else Repair.TRIMMED]


def _slices(payload: bytes, room: int, offset: int, more: bool) -> Iterator[tuple[int, bool, bytes]]:
    """Offset, "more fragments" and bytes of each fragment; none if IP cannot express them."""
    step = room // 8 * 8
    if step > 0 and offset + len(payload) <= 0xFFFF:
        for at in range(0, len(payload), step):
            yield offset + at, more or at + step < len(payload), payload[at : at + step]


def _split_ipv4(packet: bytes, room: int) -> list[bytes]:
    length, flags = struct.unpack_from("!2xH2xH", packet)
    packet = packet[: length or None]  # With segmentation offload, a sender's capture may state no length.
    size = (packet[0] & 0xF) * 4
    if not 20 <= size <= len(packet):
        return []
    if len(packet) <= room:
        return [packet]
    pieces = []
    for offset, more, data in _slices(packet[size:], room - size, (flags & 0x1FFF) * 8, bool(flags & 0x2000)):
        # "Don't fragment" is cleared, as no fragment may carry it.
        front = struct.pack("!2sH2sH2s", packet, size + len(data), packet[4:6], more << 13 | offset // 8, packet[8:10])
        pieces.append(front + checksum(front + packet[12:size]) + packet[12:size] + data)
    return pieces


def _split_ipv6(packet: bytes, room: int, identification: int) -> list[bytes]:
    if length := int.from_bytes(packet[4:6]):
        packet = packet[: 40 + length]
    if len(packet) <= room:
        return [packet]
    # RFC 8200, 4.5: every fragment repeats the headers up to the last one that routers read.
    next_at, end = kept_next_at, kept = 6, 40
    while packet[next_at] in (HOP_BY_HOP, ROUTING, DESTINATION_OPTIONS) and end + 2 <= len(packet):
        kind, next_at, end = packet[next_at], end, end + 8 * (packet[end + 1] + 1)
        if kind != DESTINATION_OPTIONS or packet[next_at] == FRAGMENT:
            kept_next_at, kept = next_at, end
    header, payload = bytearray(packet[:kept]), packet[kept:]
    following, flags = header[kept_next_at], 0
    if following == FRAGMENT and len(payload) >= 8:
        following, flags, identification = struct.unpack_from("!BxHI", payload)
        payload = payload[8:]
    header[kept_next_at] = FRAGMENT
    pieces = []
    for offset, more, data in _slices(payload, room - kept - 8, flags & 0xFFF8, bool(flags & 1)):
        header[4:6] = (kept - 40 + 8 + len(data)).to_bytes(2)
        pieces.append(bytes(header) + struct.pack("!BxHI", following, offset | more, identification % 2**32) + data)
    return pieces
