"""Builds the frames of whole, valid TCP connections and UDP exchanges."""

import struct
from socket import IPPROTO_TCP, IPPROTO_UDP

from factorbench.packets.checksums import checksum
from factorbench.packets.frames import NOBODY
from factorbench.packets.headers import ACK, FIN, IPV4, PSH, SYN

CLIENT, SERVER = 0, 1
End = tuple[bytes, int]
"""An IPv4 address and a port."""

_SHORTEST_FRAME = 60
_DONT_FRAGMENT = 0x4000
_WINDOW, _WINDOW_SCALE = 2048, 7


class Conversation:
    """`frames` gathers what both sides send, in order."""

    def __init__(self, client: End, server: End) -> None:
        self.frames: list[bytes] = []
        self._ends = (client, server)

    def _add(self, side: int, protocol: int, before_sum: bytes, after_sum: bytes) -> None:
        """Adds a transport segment, given what lies between its ports and its checksum, and what follows."""
        (source, source_port), (target, target_port) = self._ends[side], self._ends[1 - side]
        front = struct.pack("!HH", source_port, target_port) + before_sum
        length = len(front) + 2 + len(after_sum)
        transport_sum = checksum(source + target + struct.pack("!HH", protocol, length) + front + after_sum)
        ip = struct.pack("!BxHHHBB", 0x45, 20 + length, len(self.frames) & 0xFFFF, _DONT_FRAGMENT, 64, protocol)
        macs = NOBODY if side == CLIENT else NOBODY[6:] + NOBODY[:6]
        frame = (macs, IPV4, ip, checksum(ip + source + target), source, target, front, transport_sum, after_sum)
        self.frames.append(b"".join(frame).ljust(_SHORTEST_FRAME, b"\0"))


class UdpExchange(Conversation):
    def send(self, side: int, data: bytes) -> None:
        self._add(side, IPPROTO_UDP, (8 + len(data)).to_bytes(2), data)


class TcpConnection(Conversation):
    """It is open once it is made."""

    def __init__(self, client: End, server: End, first_numbers: tuple[int, int], mss: int) -> None:
        super().__init__(client, server)
        self._next, self._mss = list(first_numbers), mss
        options = struct.pack("!BBH4B", 2, 4, mss, 1, 3, 3, _WINDOW_SCALE)
        self._segment(CLIENT, SYN, options=options)
        self._segment(SERVER, SYN | ACK, options=options)
        self._segment(CLIENT, ACK)

    def send(self, side: int, data: bytes) -> None:
        """The other side acknowledges every second segment, and the last."""
        for number, at in enumerate(range(0, len(data), self._mss)):
            is_last = at + self._mss >= len(data)
            self._segment(side, ACK | PSH if is_last else ACK, data[at : at + self._mss])
            if is_last or number % 2:
                self._segment(1 - side, ACK)

    def close(self) -> None:
        self._segment(CLIENT, FIN | ACK)
        self._segment(SERVER, FIN | ACK)
        self._segment(CLIENT, ACK)

    def _segment(self, side: int, flags: int, data: bytes = b"", options: bytes = b"") -> None:
        numbers = self._next[side], self._next[1 - side] if flags & ACK else 0
        window = 0xFFFF if flags & SYN else _WINDOW
        header = struct.pack("!IIBBH", *numbers, (5 + len(options) // 4) << 4, flags, window)
        self._add(side, IPPROTO_TCP, header, bytes(2) + options + data)
        self._next[side] = (self._next[side] + len(data) + bool(flags & (SYN | FIN))) % 2**32
