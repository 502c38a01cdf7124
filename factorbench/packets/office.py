"""`mix: office`: seeded web browsing, as whole sessions of DNS, TLS and HTTP.

Some sessions match the built-in Suricata rules, several of them deep in a stream or a body. A level that looks less
deeply then misses alerts.
"""

import gzip
import math
import random
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from factorbench.packets import cache, files
from factorbench.packets.capture import Capture, Survey
from factorbench.packets.conversations import CLIENT, SERVER, Conversation, End, TcpConnection, UdpExchange

_FORMAT = 1  # Part of the file name: raise it when the same seed comes to give other bytes.
_VISITS = 480
_VISIT_GAP_US, _PACKET_GAP_US = 20_000, 1500
_HTTP_EVERY, _MATCH_EVERY = 2, 16
_MEDIAN_BYTES, _SPREAD, _LARGEST_BYTES = 1800, 1.5, 300_000
"""Of the log-normal sizes of responses: most fit a few packets, and a few carry most of the bytes."""
_LARGEST_RECORD = 16384

# Clients lie in the stock HOME_NET. Servers lie outside it, in the ranges that RFC 5737 sets aside for examples.
_CLIENTS, _RESOLVER = bytes([192, 168, 10]), (bytes([192, 168, 10, 1]), 53)
_SERVERS = (bytes([198, 51, 100]), bytes([203, 0, 113]))
_WORDS = (
    *("account", "agenda", "budget", "calendar", "contact", "customer", "delivery", "design", "help", "history"),
    *("invoice", "meeting", "news", "order", "people", "policy", "product", "project", "report", "search", "service"),
    *("summary", "support", "team", "travel", "update", "weather", "the", "and", "of", "for", "with", "this", "your"),
)
_MARKUP = (
    '<div class="{0}-{1}" id="{2}{n}">',
    "</div>\n",
    '<li><a href="/{0}/{1}.html?id={n}">{2} {0}</a></li>\n',
    "<p>{0} {1} {2} {1} {0}, {n} {2}.</p>\n",
    '<img src="/images/{0}{n}.png" alt="{1} {2}" width="{n}">',
    '<span style="color:#{n};margin:0">{0} {1}</span>',
    '<script>function {0}(e){{var {1}=document.getElementById("{2}");return {1}.value+{n};}}</script>\n',
)
_BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"

# What workloads/data/factorbench.rules looks for. Suricata's stock limits are 100 kB of a body and 1 MB of a stream.
_IN_A_STREAM, _IN_A_BODY = b"/bin/sh", b"FACTORBENCH-DEEP"
_STREAM_DEPTHS, _BODY_DEPTHS = (6000, 40_000, 150_000, 20_000, 600_000), (9000, 70_000, 25_000)


def generate(folder: Path, *, seed: int, mtu: int = 1500) -> Capture:
    mss = min(mtu, 1500) - 40
    path = folder.absolute() / f"office{_FORMAT}-mss{mss}-seed{seed}.pcap"
    if (known := cache.recall(path.with_suffix(".json"))) and known.path == path:
        return known
    frames, survey = sorted(_Office(seed, mss).frames()), Survey()
    for time, frame in frames:
        survey.add(time, frame)
    with cache.workspace(folder) as work:
        files.write(work / path.name, frames)
        (work / path.name).replace(path)
    return cache.remember(path.with_suffix(".json"), survey.of(path, cache.sha256(path)))


class _Office:
    def __init__(self, seed: int, mss: int) -> None:
        self._draw, self._mss = random.Random(str(seed)), mss  # As a number, -1 would give the stream of 1.
        self._ports = iter(self._draw.sample(range(32768, 61000), 2 * _VISITS))
        self._pages = "".join(self._fragment() for _ in range(20_000)).encode()

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Each with its time. Visits overlap, as those of many people do."""
        for number in range(_VISITS):
            frames = [frame for conversation in self._visit(number) for frame in conversation.frames]
            start = number * _VISIT_GAP_US + self._draw.randrange(_VISIT_GAP_US)
            yield from ((start + place * _PACKET_GAP_US, frame) for place, frame in enumerate(frames))

    def _visit(self, number: int) -> tuple[Conversation, Conversation]:
        """A name is looked up, and its server is asked for something."""
        draw = self._draw
        client, server = _CLIENTS + bytes([draw.randint(10, 90)]), draw.choice(_SERVERS) + bytes([draw.randint(1, 254)])
        host = f"{self._word()}.{self._word()}.example.com"
        talk: Callable[[TcpConnection, str], None] = self._http if number % _HTTP_EVERY == 0 else self._tls
        port = 80 if number % _HTTP_EVERY == 0 else 443
        if number % _MATCH_EVERY == 1:
            host = host.replace(".com", ".invalid")
        ends: tuple[End, End] = (client, next(self._ports)), (server, port)
        connection = TcpConnection(*ends, (draw.getrandbits(32), draw.getrandbits(32)), self._mss)
        if number % _MATCH_EVERY == 0:
            self._matching_http(connection, host, number // _MATCH_EVERY)
        else:
            talk(connection, host)
        connection.close()
        return self._dns((client, next(self._ports)), host, server), connection

    def _word(self) -> str:
        return self._draw.choice(_WORDS)

    def _fragment(self) -> str:
        return self._draw.choice(_MARKUP).format(self._word(), self._word(), self._word(), n=self._draw.randrange(999))

    def _size(self) -> int:
        return min(_LARGEST_BYTES, math.ceil(self._draw.lognormvariate(math.log(_MEDIAN_BYTES), _SPREAD)))

    def _text(self, size: int) -> bytes:
        start = self._draw.randrange(len(self._pages) - size)
        return self._pages[start : start + size]

    def _dns(self, client: End, host: str, address: bytes) -> UdpExchange:
        exchange, identity = UdpExchange(client, _RESOLVER), self._draw.getrandbits(16)
        question = b"".join(_counted(1, label.encode()) for label in (*host.split("."), "")) + struct.pack("!HH", 1, 1)
        answer = struct.pack("!HHHI", 0xC00C, 1, 1, 300) + _counted(2, address)
        exchange.send(CLIENT, struct.pack("!6H", identity, 0x0100, 1, 0, 0, 0) + question)
        exchange.send(SERVER, struct.pack("!6H", identity, 0x8180, 1, 1, 0, 0) + question + answer)
        return exchange

    def _tls(self, connection: TcpConnection, host: str) -> None:
        """TLS 1.3 (RFC 8446). All that follows the two hellos is encrypted, for which random bytes stand."""
        noise = self._draw.randbytes
        session, key_share = _counted(1, noise(32)), b"\x00\x1d" + _counted(2, noise(32))
        offered = {
            0: _counted(2, b"\0" + _counted(2, host.encode())),  # The server's name.
            10: _counted(2, bytes.fromhex("001d 0017 0018")),  # Groups.
            13: _counted(2, bytes.fromhex("0403 0804 0401 0503 0805")),  # Signature algorithms.
            16: _counted(2, _counted(1, b"h2") + _counted(1, b"http/1.1")),
            43: _counted(1, bytes.fromhex("0304 0303")),  # Versions.
            51: _counted(2, key_share),
        }
        ciphers = _counted(2, bytes.fromhex("1301 1303 1302 c02b c02f cca9 cca8 c02c c030"))
        change_cipher = _record(20, b"\1")
        connection.send(CLIENT, _hello(1, noise(32) + session + ciphers + b"\1\0", offered))
        chosen = _hello(2, noise(32) + session + b"\x13\x01\0", {43: b"\3\4", 51: key_share})
        connection.send(SERVER, chosen + change_cipher + self._encrypted(self._draw.randint(2400, 4400)))
        connection.send(CLIENT, change_cipher + self._encrypted(53))
        for _ in range(self._draw.randint(1, 4)):
            connection.send(CLIENT, self._encrypted(self._draw.randint(80, 700)))
            connection.send(SERVER, self._encrypted(17 + self._size()))

    def _encrypted(self, size: int) -> bytes:
        sizes = (min(_LARGEST_RECORD, size - at) for at in range(0, size, _LARGEST_RECORD))
        return b"".join(_record(23, self._draw.randbytes(each)) for each in sizes)

    def _http(self, connection: TcpConnection, host: str) -> None:
        for _ in range(self._draw.randint(1, 6)):
            path, size = f"/{self._word()}/{self._word()}", self._size()
            match self._draw.choice(("page", "packed page", "image", "image", "form")):
                case "page":
                    _exchange(connection, host, f"{path}.html", self._text(size))
                case "packed page":
                    packed = gzip.compress(self._text(size), mtime=0)
                    _exchange(connection, host, f"{path}.html", packed, "text/html\r\nContent-Encoding: gzip")
                case "image":
                    jpeg = b"\xff\xd8\xff\xe0\0\x10JFIF\0" + self._draw.randbytes(size)
                    _exchange(connection, host, f"{path}.jpg", jpeg, "image/jpeg")
                case "form":
                    _exchange(connection, host, path, self._text(200), posted=self._form(size // 8))

    def _form(self, size: int) -> bytes:
        return "&".join(f"{self._word()}={self._word()}" for _ in range(1 + size // 10)).encode()

    def _matching_http(self, connection: TcpConnection, host: str, number: int) -> None:
        turn, kind = divmod(number, 5)
        body_depth, stream_depth = (depths[turn % len(depths)] for depths in (_BODY_DEPTHS, _STREAM_DEPTHS))
        if kind == 0:
            archive = self._draw.randbytes(stream_depth) + _IN_A_STREAM + self._draw.randbytes(500)
            _exchange(connection, host, "/files/archive", archive, "application/octet-stream")
        elif kind == 1:
            _exchange(connection, host, "/long.html", self._text(body_depth) + _IN_A_BODY + self._text(500))
        elif kind == 2:
            _exchange(connection, host, "/notes", b"", posted=self._form(body_depth)[:body_depth] + b"=" + _IN_A_BODY)
        else:
            path = "/files/../../notes" if kind == 3 else "/search?q=union+of+teams+to+select"
            _exchange(connection, host, path, self._text(300))


def _counted(width: int, data: bytes) -> bytes:
    """Behind its length."""
    return len(data).to_bytes(width) + data


def _record(kind: int, data: bytes) -> bytes:
    return bytes([kind, 3, 3]) + _counted(2, data)


def _hello(kind: int, fields: bytes, extensions: dict[int, bytes]) -> bytes:
    listed = b"".join(number.to_bytes(2) + _counted(2, data) for number, data in extensions.items())
    return _record(22, bytes([kind]) + _counted(3, b"\3\3" + fields + _counted(2, listed)))


def _exchange(
    connection: TcpConnection, host: str, path: str, body: bytes, content_type: str = "text/html", posted: bytes = b""
) -> None:
    request = [f"{'POST' if posted else 'GET'} {path} HTTP/1.1", f"Host: {host}", f"User-Agent: {_BROWSER}"]
    request += ["Accept: */*", "Accept-Language: en-US,en;q=0.5", "Accept-Encoding: gzip", f"Referer: http://{host}/"]
    if posted:
        request += ["Content-Type: application/x-www-form-urlencoded", f"Content-Length: {len(posted)}"]
    response = ["HTTP/1.1 200 OK", "Server: nginx", f"Content-Type: {content_type}", f"Content-Length: {len(body)}"]
    for side, lines, data in ((CLIENT, request, posted), (SERVER, response, body)):
        connection.send(side, "\r\n".join([*lines, "", ""]).encode() + data)
