"""The start of a capture, for a pass over it that must not take as long as the whole would."""

from collections.abc import Iterator
from pathlib import Path

from factorbench.packets import cache, files
from factorbench.packets.capture import Capture

MOST_BYTES = 64 * 2**20


def head(capture: Capture, folder: Path) -> Capture:
    """`capture` itself where it is small enough."""
    if capture.bytes <= MOST_BYTES:
        return capture
    path = folder.absolute() / f"head{MOST_BYTES}-{capture.sha256[:20]}.pcap"
    if known := cache.recall(path.with_suffix(".json")):
        return known
    with cache.workspace(folder) as work:
        totals = files.write(work / path.name, _first_frames(capture.path))
        (work / path.name).replace(path)
    return cache.remember(path.with_suffix(".json"), Capture(path, *totals, cache.sha256(path)))


def _first_frames(path: Path) -> Iterator[tuple[int, bytes]]:
    total = 0
    for _, time, _, frame in files.Reader(path):
        total += len(frame)
        if total > MOST_BYTES:
            return
        yield time, frame
