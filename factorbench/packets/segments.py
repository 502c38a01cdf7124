"""Makes TCP segments like one that a capture holds."""

import struct
from socket import IPPROTO_TCP, IPPROTO_UDP

from factorbench.packets import headers
from factorbench.packets.checksums import Mender
from factorbench.packets.headers import ACK, CWR, FIN, PSH, RST, SYN, Datagram


def data_at(frame: bytes, ip: Datagram) -> int | None:
    """Where the data of a TCP segment starts. None for any other datagram, or a broken header."""
    if ip.protocol != IPPROTO_TCP or ip.transport_at is None or ip.transport_at + 20 > len(frame):
        return None
    at = ip.transport_at + 4 * (frame[ip.transport_at + 12] >> 4)
    return at if ip.transport_at + 20 <= at <= min(len(frame), ip.end) else None


def split(frame: bytes, limit: int) -> list[bytes]:
    """The segments of at most `limit` bytes that offloads merged into this frame. Empty if it is no such frame."""
    layers = headers.datagrams(frame)
    if not layers or any(ip.is_fragment or ip.end > len(frame) for ip in layers):
        return []
    ip = layers[-1]
    start = data_at(frame, ip)
    if start is None or ip.transport_at is None or not start < limit < ip.end or frame[ip.transport_at + 13] & SYN:
        return []
    sequence, flags = struct.unpack_from("!4xI5xB", frame, ip.transport_at)
    pieces = []
    for number, at in enumerate(range(start, ip.end, limit - start)):
        end = min(ip.end, at + limit - start)
        cleared = (CWR if number else 0) | (FIN | PSH if end < ip.end else 0)
        pieces.append(_like(frame[:start] + frame[at:end], layers, sequence + at - start, flags & ~cleared, number))
    return pieces


def reset(header: bytes, sequence: int) -> bytes:
    """A RST from the sender of the segment that has these headers."""
    layers = headers.datagrams(header)
    tcp = layers[-1].transport_at
    assert tcp
    return _like(header, layers, sequence, RST | header[tcp + 13] & ACK, 1).ljust(60, b"\0")


def _like(draft: bytes, layers: list[Datagram], sequence: int, flags: int, later: int) -> bytes:
    """`draft` with its lengths and checksums made right, as the packet so many `later` than the original."""
    frame, tcp = bytearray(draft), layers[-1].transport_at
    assert tcp

    def put(at: int, number: int, width: int = 2) -> None:
        frame[at : at + width] = (number % 256**width).to_bytes(width)

    put(tcp + 4, sequence, 4)
    frame[tcp + 13] = flags
    for ip in layers:
        if ip.is_ipv4:
            put(ip.at + 2, len(frame) - ip.at)
            put(ip.at + 4, int.from_bytes(frame[ip.at + 4 : ip.at + 6]) + later)
        else:
            put(ip.at + 4, len(frame) - ip.at - 40)
        if ip.protocol == IPPROTO_UDP and ip.transport_at:
            put(ip.transport_at + 4, len(frame) - ip.transport_at)
    if frame[(start := headers.payload_at(frame)) - 2 : start] == headers.PPPOE:
        put(start + 4, len(frame) - start - 6)
    return Mender().mended(bytes(frame), is_altered=True)
