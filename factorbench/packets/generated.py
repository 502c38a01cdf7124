"""Seeded UDP traffic, written as a capture to be replayed in a loop."""

import itertools
import math
import random
import struct
from collections.abc import Iterator
from ipaddress import IPv4Network
from pathlib import Path
from socket import IPPROTO_UDP

from factorbench.errors import FactorbenchError
from factorbench.packets import cache, files
from factorbench.packets.capture import Capture
from factorbench.packets.checksums import checksum
from factorbench.packets.frames import NOBODY
from factorbench.packets.headers import IPV4

ALERT_MARKER = b"FACTORBENCH-ALERT"

SMALLEST_FRAME = 60
LARGEST_FRAME = 9014
_NETWORK = IPv4Network("198.18.0.0/15")  # Set aside for benchmarks by RFC 2544.
MOST_SOURCES = _NETWORK.num_addresses

_FEWEST_PACKETS = 2000
_MOST_PACKETS = 4_000_000
_MOST_BYTES = 2**31
_GAP_US = 100  # Nominal: the generator sets the rate.
_FORMAT = 1  # Part of the file name: raise it when the same parameters come to give other bytes.

_DESTINATION = _NETWORK[-2].packed
_PORTS = (50000, 9)  # The discard service, for which no IDS has a parser.
_HEADERS = 14 + 20 + 8
# Payloads are lower-case letters, so chance never spells the marker, even for a rule that ignores case.
_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))


def generate(folder: Path, *, size: tuple[int, int], sources: int, seed: int, alert_every: int = 0) -> Capture:
    """A capture of UDP frames of `size` bytes (inclusive, without CRC) from `sources` addresses in round robin.

    Packets `alert_every`, 2 x `alert_every`, ... carry ALERT_MARKER. Both patterns carry on across the end of the file.
    """
    packets = _packet_count(size, sources, alert_every)
    name = f"udp{_FORMAT}-size{size[0]}-{size[1]}-sources{sources}-alert{alert_every}-seed{seed}"
    path, record = folder.absolute() / f"{name}.pcap", folder / f"{name}.json"
    if (known := cache.recall(record)) and known.path == path:
        return known
    frames = _frames(packets, size, sources, seed, alert_every)
    with cache.workspace(folder) as work:
        totals = files.write(work / path.name, zip(itertools.count(0, _GAP_US), frames))
        (work / path.name).replace(path)
    return cache.remember(record, Capture(path, *totals, cache.sha256(path), span_s=(packets - 1) * _GAP_US / 1e6))


def _packet_count(size: tuple[int, int], sources: int, alert_every: int) -> int:
    if not SMALLEST_FRAME <= size[0] <= size[1] <= LARGEST_FRAME:
        raise FactorbenchError(
            f"traffic: cannot generate frames of {size[0]} to {size[1]} bytes. "
            f"Give sizes from {SMALLEST_FRAME} to {LARGEST_FRAME}, without CRC, the smaller first."
        )
    if not 1 <= sources <= MOST_SOURCES:
        raise FactorbenchError(f"traffic: cannot generate {sources} sources. Give a number from 1 to {MOST_SOURCES}.")
    if alert_every < 0:
        raise FactorbenchError(f"traffic: alert_every is {alert_every}. Give a number of packets, or 0 for no alerts.")
    period = math.lcm(sources, alert_every or 1)
    packets = period * math.ceil(_FEWEST_PACKETS / period)
    if packets > _MOST_PACKETS or packets * sum(size) / 2 > _MOST_BYTES:
        raise FactorbenchError(
            f"traffic: {sources} sources with an alert every {alert_every} packets repeat only after {packets:,} "
            f"packets, and a generated capture holds at most {_MOST_PACKETS:,} packets and 2 GiB. "
            "Make one number a multiple of the other, or lower them."
        )
    return packets


def _frames(packets: int, size: tuple[int, int], sources: int, seed: int, alert_every: int) -> Iterator[bytes]:
    draw = random.Random(str(seed))  # As a number, -1 would give the stream of 1.
    letters = draw.randbytes(65536 + LARGEST_FRAME).translate(_LETTERS)
    first_address = int(_NETWORK.network_address)
    for index in range(packets):
        start = draw.getrandbits(16)
        payload = letters[start : start + draw.randint(*size) - _HEADERS]
        if alert_every and (index + 1) % alert_every == 0:
            payload = ALERT_MARKER + payload[len(ALERT_MARKER) :]
        source = first_address + (index % sources + 1) % MOST_SOURCES
        yield _frame(source.to_bytes(4) + _DESTINATION, index & 0xFFFF, payload)


def _frame(addresses: bytes, identification: int, payload: bytes) -> bytes:
    length = 8 + len(payload)
    ip = struct.pack("!BBHHHBB", 0x45, 0, 20 + length, identification, 0, 64, IPPROTO_UDP)
    udp = struct.pack("!3H", *_PORTS, length)
    pseudo_header = addresses + struct.pack("!2H", IPPROTO_UDP, length)
    return b"".join(
        (NOBODY, IPV4, ip, checksum(ip + addresses), addresses, udp, checksum(pseudo_header + udp + payload), payload)
    )
