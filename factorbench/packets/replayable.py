"""Checks a user's capture before a run, and converts a copy where tcpreplay would not send it whole.

tcpreplay exits with 0 when it cannot send a frame, and up to 4.4.2 it then abandons the rest of the file.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from factorbench.errors import FactorbenchError
from factorbench.packets import files, frames
from factorbench.packets.cache import identity, recall, remember, sha256, workspace
from factorbench.packets.capture import Capture, Survey
from factorbench.packets.checksums import Mender

_FORMAT = 3  # Part of the cache's keys: raise it when a capture comes to be judged or converted differently.


def prepare(source: Path, cache: Path, mtu: int = 1500, sensor_mac: str = "") -> Capture:
    """`source` itself if every packet can reach this sensor over a link of this MTU, else a converted copy in `cache`.

    The answer is kept in `cache` until the file's size or time changes. `source` is only ever read.
    """
    if not 68 <= mtu <= 65535:
        raise FactorbenchError(f"{source}: cannot be fitted to an MTU of {mtu}. Give one from 68 to 65535.")
    source = source.absolute()
    try:
        before = identity(source)
    except OSError as error:
        raise FactorbenchError(f"{source}: cannot be read: {error.strerror}. Check the path.") from error
    if not source.is_file():
        raise FactorbenchError(f"{source}: not a regular file. Name one pcap or pcapng file.")
    mac = bytes.fromhex(sensor_mac.replace(":", ""))
    record = cache / f"{_key(before, mtu, mac)}.json"
    if known := recall(record):
        return known
    if survey := _survey_if_sound(source, mtu, mac):
        capture = survey.of(source, sha256(source))
    else:
        # Named by path alone, so that the copy of an edited capture replaces the stale one.
        capture = _convert(source, cache.absolute() / f"{_key(str(source.resolve()), mtu, mac)}.pcap", mtu, mac)
    if identity(source) != before:
        raise FactorbenchError(f"{source}: changed while it was read. Wait until it has been written whole.")
    return remember(record, capture)


def _key(name: str, mtu: int, mac: bytes) -> str:
    return f"capture{_FORMAT}-mtu{mtu}-{hashlib.sha256(ascii(name).encode() + mac).hexdigest()[:20]}"


def _survey_if_sound(path: Path, mtu: int, mac: bytes) -> Survey | None:
    """None from the first thing that needs converting, or if there is nothing to send."""
    reader, survey, mender = files.Reader(path), Survey(), Mender()
    for number, (link, time, wire, data) in enumerate(reader, 1):
        if link != files.ETHERNET or reader.faults or frames.repair(link, wire, data, mtu, number, mac, mender)[1]:
            return None
        survey.add(time, data)
    return survey if survey.packets and not (reader.faults or mender.suspects) else None


def _convert(source: Path, target: Path, mtu: int, mac: bytes) -> Capture:
    reader, mender = files.Reader(source), Mender()
    done: Counter[frames.Repair] = Counter()
    with workspace(target.parent) as work:
        copy = work / target.name
        written = files.write(copy, _repaired(reader, mtu, mac, mender, done))
        # Who they are is known only at the capture's end.
        if mender.suspects:
            done.clear()
            written = files.write(copy, _repaired(reader, mtu, mac, Mender(mender.suspects), done))
        counted = (kind.value.format(_packets(done[kind])) for kind in frames.Repair if done[kind])
        notes = (*sorted(reader.faults), *counted)
        if not written[0]:
            raise FactorbenchError(" ".join((f"{source}: holds no packets to send.", *notes, "Capture it again.")))
        survey = _survey_if_sound(copy, mtu, mac)
        if not survey or (survey.packets, survey.bytes) != written:
            raise FactorbenchError(f"{source}: its converted copy does not read back whole. Check the disk of {work}.")
        digest = sha256(copy)
        copy.replace(target)
    return replace(survey.of(target, digest, notes), cut=survey.cut + done[frames.Repair.PADDED])


def _repaired(
    reader: files.Reader, mtu: int, mac: bytes, mender: Mender, done: Counter[frames.Repair]
) -> Iterator[tuple[int, bytes]]:
    for number, (link, time, wire, data) in enumerate(reader, 1):
        if link not in frames.TO_ETHERNET:
            raise FactorbenchError(
                f"{reader.path}: packet {number:,} has link type {link}, which cannot be sent on Ethernet. "
                "Use a capture of Ethernet, Linux cooked, loopback or raw IP packets."
            )
        pieces, repairs = frames.repair(link, wire, data, mtu, number, mac, mender)
        for kind in repairs:
            done[kind] += 1
        for piece in pieces:
            yield time, piece


def _packets(count: int) -> str:
    return "1 packet" if count == 1 else f"{count:,} packets"
