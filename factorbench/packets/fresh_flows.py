"""Writes a capture out several times over, so that a flow tracker meets new flows on every pass.

No rule may tell a later pass from the first. So addresses stay, and a client's port changes only for one that the rules
treat alike. tcpreplay's --unique-ip moves each address further on every pass, and from 4.3.4 it skips frames that are
not IP.

The file is looped in its turn. Its second half has the ports of the first with other sequence numbers, so a
connection whose ports come round again is one that reuses them, and never a retransmission.
"""

import hashlib
import struct
from array import array
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from socket import IPPROTO_UDP

import numpy as np
from numpy.typing import NDArray

from factorbench.packets import cache, checksums, files, headers, segments
from factorbench.packets.capture import Capture, Survey
from factorbench.packets.headers import ACK, FIN, RST, SYN
from factorbench.packets.ports import SERVICES, PortRange

_FILE_BYTES = 2**28
"""Passes are added up to this size. There are at least two, whatever their size."""
_MOST_PORT_SETS = 1024
_FORMAT = 2  # Part of the file name: raise it when the same capture comes to give other bytes.

_PRIVILEGED, _EPHEMERAL, _PORTS = 1024, 32768, 65536
_SEQUENCE_STEP = 40_503  # In units of 65,536. It is odd, so no two passes share sequence numbers.
_SACK = 5
_FILE_HEADER, _RECORD_HEADER = 24, 16

_Numbers = NDArray[np.int64]
_End = tuple[bytes, int]


def unroll(
    capture: Capture, folder: Path, packets_wanted: float | None = None, named_ports: Sequence[PortRange] = ()
) -> Capture:
    """`capture`, then copies of it with other flows: enough for `packets_wanted`, as far as the size allows."""
    room = max(1, min(_MOST_PORT_SETS, _FILE_BYTES // (2 * (capture.bytes + _RECORD_HEADER * capture.packets))))
    port_sets = room if packets_wanted is None else min(room, -int(-packets_wanted // capture.packets))
    comes_round = packets_wanted is None or packets_wanted > port_sets * capture.packets
    key = hashlib.sha256(repr((capture.sha256, list(map(tuple, named_ports)), comes_round)).encode()).hexdigest()
    path = folder.absolute() / f"flows{_FORMAT}-{key[:20]}-{port_sets}.pcap"
    if not (unrolled := cache.recall(path.with_suffix(".json"))):
        written = _write(capture, path, _Layout(_Kinds(named_ports), port_sets), comes_round)
        unrolled = cache.remember(path.with_suffix(".json"), written)
    return replace(unrolled, notes=(*capture.notes, *unrolled.notes))


def _write(capture: Capture, path: Path, layout: "_Layout", comes_round: bool) -> Capture:
    survey, passes = Survey(), 2 * layout.port_sets
    period_us = round(1e6 * capture.span_s * capture.packets / max(1, capture.packets - 1))

    def first_pass() -> Iterator[tuple[int, bytes]]:
        time = 0
        for _, time, _, frame in files.Reader(capture.path):
            yield time, frame
        yield from [(time, reset) for reset in layout.resets(comes_round)]

    def noted(time: int, frame: bytes) -> tuple[int, bytes]:
        survey.add(time, frame)
        layout.add(time, frame)
        return time, frame

    with cache.workspace(path.parent) as work:
        draft = work / path.name
        files.write(draft, (noted(*record) for record in first_pass()))
        original = np.fromfile(draft, np.uint8, offset=_FILE_HEADER)
        with draft.open("ab") as file:
            for later in layout.later_passes(original, period_us):
                file.write(later.data)
        draft.replace(path)
    added = survey.packets - capture.packets
    note = f"Each pass ends with a RST for the TCP connections that it leaves open ({added:,}), so that they can recur."
    return replace(
        survey.of(path, cache.sha256(path), (note,) if added else ()),
        passes=passes,
        packets=passes * survey.packets,
        bytes=passes * survey.bytes,
        span_s=capture.span_s + (passes - 1) * period_us / 1e6,
    )


class _Kinds:
    """Ports are of one kind if each of the named ranges holds either all of them or none."""

    def __init__(self, named: Sequence[PortRange]) -> None:
        sums = np.zeros(_PORTS, np.int64)
        alone = [(port, port) for port in (*range(_PRIVILEGED), *SERVICES)]
        ranges = [*alone, *named]
        for (low, high), weight in zip(ranges, np.random.default_rng(0).integers(2**40, size=len(ranges)), strict=True):
            sums[low : high + 1] += weight
        self.of: list[int] = np.unique(sums, return_inverse=True)[1].tolist()
        self._members = defaultdict(list)
        for port, kind in enumerate(self.of):
            self._members[kind].append(port)

    def is_alone(self, port: int) -> bool:
        return len(self._members[self.of[port]]) == 1

    def pool(self, kind: int) -> list[int]:
        """The ports to give its clients. Rules that we were not shown name few ephemeral ones."""
        members = self._members[kind]
        ephemeral = [port for port in members if port >= _EPHEMERAL]
        return ephemeral if 4 * len(ephemeral) >= len(members) else members


@dataclass(slots=True)
class _Flow:
    number: int
    protocol: int
    ends: tuple[_End, _End]
    """The first packet's sender, and its receiver. A side is an index into these."""
    opener: int | None = None
    """The side that a handshake shows to be the client."""
    is_stream: bool = False
    """It has data, or an answer to its SYN. The sequence numbers of a mere probe are what scan rules look for."""
    finished: set[int] = field(default_factory=set)
    """The sides that have ended it."""
    last: bytes = b""
    """While it is open, the client's segment that got furthest."""
    reached: int = 0
    """The sequence number after that segment."""

    def follow(self, side: int, frame: bytes, ip: headers.Datagram, data_at: int) -> None:
        assert ip.transport_at
        sequence, flags = struct.unpack_from("!4xI5xB", frame, ip.transport_at)
        if flags & SYN:
            self.opener, self.finished = 1 - side if flags & ACK else side, set()
        self.is_stream |= ip.end > data_at or flags & (SYN | ACK) == SYN | ACK
        self.finished |= {0, 1} if flags & RST else {side} if flags & FIN else set()
        reached = sequence + ip.end - data_at + bool(flags & (SYN | FIN))
        is_further = not self.last or flags & SYN or (reached - self.reached) % 2**32 < 2**31
        if len(self.finished) == 2:
            self.last = b""
        elif side == self.opener and is_further and not ip.is_fragment:
            self.last, self.reached = frame[:data_at], reached


class _Layout:
    """Where in one pass, as pcap records, the 16-bit words lie that change."""

    def __init__(self, kinds: _Kinds, port_sets: int) -> None:
        self._kinds, self.port_sets, self._size = kinds, port_sets, 0
        self._records = array("q")  # Of each frame: its place and its time.
        # Of each word: its place, its checksum's place, and its flow.
        self._ports = array("q")  # The port of the flow's side 0, then that of side 1.
        self._sequences = array("q")  # The upper halves of sequence numbers.
        self._flows: dict[tuple[int, _End, _End], _Flow] = {}

    def add(self, time: int, frame: bytes) -> None:
        self._records.extend((self._size, time))
        start, self._size = self._size + _RECORD_HEADER, self._size + _RECORD_HEADER + len(frame)
        if not (layers := headers.datagrams(frame)):
            return
        ip = layers[-1]
        at, data_at = ip.transport_at, segments.data_at(frame, ip)
        if at is None or not (data_at or (ip.protocol == IPPROTO_UDP and at + 8 <= len(frame))):
            return
        ports = struct.unpack_from("!HH", frame, at)
        sender, receiver = (ip.source, ports[0]), (ip.destination, ports[1])
        key = (ip.protocol, min(sender, receiver), max(sender, receiver))
        if not (flow := self._flows.get(key)):
            flow = self._flows[key] = _Flow(len(self._flows), ip.protocol, (sender, receiver))
        side = flow.ends.index(sender)
        # The innermost checksum makes up for a change, so those around it stay right.
        place = next(filter(None, (checksums.place_in(frame, layer) for layer in reversed(layers))), None)
        sum_at = start + place if place else -1
        self._ports.extend(
            (start + at + 2 * side, sum_at, flow.number, start + at + 2 * (1 - side), sum_at, flow.number)
        )
        if data_at:
            for offset in _sequence_numbers(frame[at:data_at]):
                self._sequences.extend((start + at + offset, sum_at, flow.number))
            flow.follow(side, frame, ip, data_at)

    def _clients(self) -> Iterator[tuple[_Flow, int]]:
        """Each flow that has a client, and its side."""
        uses = Counter((flow.protocol, port) for flow in self._flows.values() for _, port in flow.ends)
        for flow in self._flows.values():
            ports = [port for _, port in flow.ends]
            if flow.opener is not None:
                yield flow, flow.opener
            elif ports[0] != ports[1]:
                like_a_server = [
                    (self._kinds.is_alone(port), uses[flow.protocol, port], port < _EPHEMERAL) for port in ports
                ]
                yield flow, like_a_server.index(min(like_a_server))

    def _series(self) -> tuple[_Numbers, _Numbers]:
        """All pools in a row. For each flow: its client's side, its pool's start and size, its first place and step.

        Flows between the same two ends take different ports. A flow with no client has the side -1.
        """
        siblings = defaultdict(list)
        for flow, side in self._clients():
            client, port = flow.ends[side]
            siblings[self._kinds.of[port], flow.protocol, client, flow.ends[1 - side]].append((port, side, flow.number))
        pools = {kind: self._kinds.pool(kind) for kind in dict.fromkeys(kind for kind, *_ in siblings)}
        starts = dict(zip(pools, accumulate(map(len, pools.values()), initial=0), strict=False))
        series = np.full((len(self._flows), 5), -1, np.int64)
        for (kind, *_), group in siblings.items():
            first = bisect(pools[kind], max(group)[0])
            for place, (_, side, number) in enumerate(group, first):
                series[number] = side, starts[kind], len(pools[kind]), place, len(group)
        return np.array([port for pool in pools.values() for port in pool], np.int64), series

    def resets(self, comes_round: bool) -> list[bytes]:
        """For the open connections whose ports will recur. Suricata ignores a new one while the old one is open."""
        _, series = self._series()
        recurs = series[:, 2] < self.port_sets * series[:, 4]
        flows = (flow for flow in self._flows.values() if flow.last and flow.is_stream)
        return [segments.reset(flow.last, flow.reached) for flow in flows if comes_round or recurs[flow.number]]

    def later_passes(self, records: NDArray[np.uint8], period_us: int) -> Iterator[NDArray[np.uint8]]:
        """Turns the first pass's `records` into each later pass in turn."""
        pools, series = self._series()
        record_at, time_us = np.frombuffer(self._records, np.int64).reshape(-1, 2).T
        both_sides = np.frombuffer(self._ports, np.int64).reshape(-1, 2, 3)
        side = series[both_sides[:, 0, 2], 0]
        port_at, port_sum_at, flow = both_sides[side >= 0, side[side >= 0]].T
        _, start, size, first, step = series[flow].T
        numbered = np.frombuffer(self._sequences, np.int64).reshape(-1, 3)
        is_stream = np.array([flow.is_stream for flow in self._flows.values()], bool)
        sequence_at, sequence_sum_at, _ = numbered[is_stream[numbered[:, 2]]].T
        word_at = np.concatenate((port_at, sequence_at))
        sum_at, sum_of_word = np.unique(np.concatenate((port_sum_at, sequence_sum_at)), return_inverse=True)
        has_sum = sum_at >= 0
        sum_at = sum_at[has_sum]
        ports, sequences, sums = (_words(records, at) for at in (port_at, sequence_at, sum_at))
        for number in range(1, 2 * self.port_sets):
            port_set = number % self.port_sets
            new_ports = pools[start + (first + (port_set - 1) * step) % size] if port_set else ports
            words = np.concatenate((new_ports, (sequences + number * _SEQUENCE_STEP) & 0xFFFF))
            growth = np.bincount(sum_of_word, words - np.concatenate((ports, sequences)))[has_sum].astype(np.int64)
            _put(records, word_at, words, ">u2")
            # RFC 1624. Of one's complement's two zeros this gives 0xFFFF, the one that UDP needs.
            _put(records, sum_at, (sums - growth - 1) % 0xFFFF + 1, ">u2")
            seconds, microseconds = np.divmod(time_us + number * period_us, 1_000_000)
            _put(records, record_at, seconds, "<u4")
            _put(records, record_at + 4, microseconds, "<u4")
            yield records


def _sequence_numbers(tcp: bytes) -> Iterator[int]:
    """The places of a TCP header's sequence and acknowledgement numbers, and of its SACK blocks' edges."""
    yield 4
    if tcp[13] & ACK:
        yield 8
    at, end = 20, min(len(tcp), 4 * (tcp[12] >> 4))
    while at + 1 < end and tcp[at]:
        length = 1 if tcp[at] == 1 else max(2, tcp[at + 1])
        if tcp[at] == _SACK and not at % 2:
            yield from range(at + 2, min(at + length, end) - 3, 4)
        at += length


def _words(data: NDArray[np.uint8], places: _Numbers) -> _Numbers:
    return data[places].astype(np.int64) << 8 | data[places + 1]


def _put(data: NDArray[np.uint8], places: _Numbers, numbers: _Numbers, form: str) -> None:
    width = np.dtype(form).itemsize
    data[places[:, None] + np.arange(width)] = numbers.astype(form).view(np.uint8).reshape(-1, width)
