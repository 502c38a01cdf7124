"""Reads pcap and pcapng as a stream, and writes pcap.

dpkt's readers drop what has to be checked here: the length on the wire, a torn end and pcapng's further interfaces.
The layouts are those of the IETF drafts draft-ietf-opsawg-pcap and draft-ietf-opsawg-pcapng.
"""

import gzip
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from factorbench.errors import FactorbenchError

ETHERNET = 1

# Link type, time in microseconds, length on the wire, captured bytes. A plain tuple: there may be millions.
Packet = tuple[int, int, int, bytes]
_Read = Callable[[int], bytes]

_PCAP = {  # Byte order, and fractions per microsecond.
    b"\xd4\xc3\xb2\xa1": ("<", 1),
    b"\xa1\xb2\xc3\xd4": (">", 1),
    b"\x4d\x3c\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\x3c\x4d": (">", 1000),
}
_SECTION = b"\n\r\r\n"
_SECTION_ORDER = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 2, 3, 6
_TIME_RESOLUTION = 9
_LARGEST_PACKET = 2**20  # Twice what Linux's BIG TCP can merge; a longer one is a damaged header.
_LARGEST_BLOCK = 2**24  # libpcap's own limit.


class _Interface(NamedTuple):
    link: int
    snap: int
    ticks_per_second: int


class Reader:
    """Iterates over a capture's packets. `faults` gathers why libpcap, and so tcpreplay, would not read it whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: set[str] = set()

    def __iter__(self) -> Iterator[Packet]:
        try:
            with self.path.open("rb", buffering=2**20) as file:
                packed = file.read(2) == b"\x1f\x8b"
                file.seek(0)
                if packed:
                    self.faults.add("Unpacked from gzip.")
                    yield from self._packets(gzip.GzipFile(fileobj=file).read)
                else:
                    yield from self._packets(file.read)
        except EOFError:
            self.faults.add("The file ends in the middle of a packet, which is left out.")
        except (gzip.BadGzipFile, zlib.error, struct.error) as error:
            raise self._damaged(str(error)) from error
        except OSError as error:
            raise FactorbenchError(f"{self.path}: cannot be read: {error.strerror}. Check its permissions.") from error

    def _packets(self, read: _Read) -> Iterator[Packet]:
        magic = read(4)
        if magic in _PCAP:
            return self._pcap(read, *_PCAP[magic])
        if magic == _SECTION:
            return self._pcapng(read)
        if not magic:
            return iter(())
        raise FactorbenchError(
            f"{self.path}: not a pcap or pcapng capture: it starts with {magic + read(12)!r}. "
            "Unpack it if it is an archive, or convert it with 'editcap -F pcap'."
        )

    def _damaged(self, cause: str) -> FactorbenchError:
        return FactorbenchError(
            f"{self.path}: the capture is damaged: {cause}. Copy it again, or keep the sound part with editcap."
        )

    def _pcap(self, read: _Read, order: str, fractions: int) -> Iterator[Packet]:
        snap, link = struct.unpack(order + "12xII", _exactly(read, 20))
        link &= 0xFFFF  # The upper bits tell of a frame check sequence.
        unpack = struct.Struct(order + "4I").unpack
        number = 0
        while header := read(16):
            if len(header) < 16:
                raise EOFError
            number += 1
            seconds, fraction, captured, wire = unpack(header)
            if not captured <= wire <= _LARGEST_PACKET or captured > snap:
                self._check_lengths(number, captured, wire, snap)
            yield link, seconds * 1_000_000 + fraction // fractions, wire, _exactly(read, captured)

    def _check_lengths(self, number: int, captured: int, wire: int, snap: int) -> None:
        if max(captured, wire) > _LARGEST_PACKET:
            raise self._damaged(f"packet {number:,} claims {max(captured, wire):,} bytes")
        if captured > wire or 0 < snap < captured:
            self.faults.add("Corrected stated lengths that were shorter than the packets.")

    def _pcapng(self, read: _Read) -> Iterator[Packet]:
        interfaces: list[_Interface] = []
        kinds = set()
        number = time = 0
        for order, kind, body in self._blocks(read):
            if kind == int.from_bytes(_SECTION):
                interfaces = []
            elif kind == _INTERFACE:
                interfaces.append(_interface(order, body))
                kinds.add((order, *interfaces[-1][:2]))
                if len(kinds) > 1:
                    self.faults.add("Merged interfaces that differ in link type, snap length or byte order.")
            elif kind in (_ENHANCED_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
                number += 1
                if kind == _SIMPLE_PACKET:
                    index, (wire,) = 0, struct.unpack_from(order + "I", body)
                else:
                    layout = "5I" if kind == _ENHANCED_PACKET else "H2x4I"
                    index, high, low, captured, wire = struct.unpack_from(order + layout, body)
                if index >= len(interfaces):
                    raise self._damaged(f"packet {number:,} is from an interface that the file does not describe")
                link, snap, ticks_per_second = interfaces[index]
                if kind == _SIMPLE_PACKET:
                    start, captured = 4, min(wire, snap or wire)
                else:
                    start, time = 20, (high << 32 | low) * 1_000_000 // ticks_per_second
                if start + captured > len(body):
                    raise self._damaged(f"packet {number:,} is longer than its block")
                self._check_lengths(number, captured, wire, snap)
                yield link, time, wire, body[start : start + captured]

    def _blocks(self, read: _Read) -> Iterator[tuple[str, int, bytes]]:
        order, offset = "<", 0
        head = _SECTION + _exactly(read, 8)
        while head:
            if len(head) < 12:
                raise EOFError
            if head.startswith(_SECTION):
                if head[8:] not in _SECTION_ORDER:
                    raise self._damaged(f"the section at byte {offset:,} has no byte-order mark")
                order = _SECTION_ORDER[head[8:]]
            kind, length = struct.unpack_from(order + "II", head)
            if not 12 <= length <= _LARGEST_BLOCK or length % 4:
                raise self._damaged(f"the block at byte {offset:,} claims {length:,} bytes")
            rest = head[8:] + _exactly(read, length - 12)
            if rest[-4:] != head[4:8]:
                raise self._damaged(f"the block at byte {offset:,} states two different lengths")
            yield order, kind, rest[:-4]
            offset += length
            head = read(12)


def _exactly(read: _Read, size: int) -> bytes:
    data = read(size)
    if len(data) < size:
        raise EOFError
    return data


def _interface(order: str, body: bytes) -> _Interface:
    link, snap = struct.unpack_from(order + "H2xI", body)
    offset = 8
    while offset + 8 <= len(body):
        code, length, value = struct.unpack_from(order + "HHB", body, offset)
        if code == _TIME_RESOLUTION:
            return _Interface(link, snap, (2 if value & 0x80 else 10) ** (value & 0x7F))
        offset += 4 + length + -length % 4
    return _Interface(link, snap, 1_000_000)


def write(path: Path, frames: Iterable[tuple[int, bytes]]) -> tuple[int, int]:
    """Writes Ethernet frames, each with its time in microseconds, as pcap. Returns their number and total length."""
    pack = struct.Struct("<4I").pack
    packets = total = 0
    with path.open("wb", buffering=2**20) as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 262144, ETHERNET))
        for time, frame in frames:
            length = len(frame)
            file.write(pack(time // 1_000_000 & 0xFFFFFFFF, time % 1_000_000, length, length) + frame)
            packets += 1
            total += length
    return packets, total
