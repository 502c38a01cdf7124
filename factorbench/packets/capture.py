"""A capture file that is ready to replay."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Capture:
    path: Path
    packets: int
    bytes: int
    """The sum of the frame lengths without CRC, as tcpreplay counts them; not the size of the file."""
    sha256: str
    notes: tuple[str, ...] = ()
    """What was converted, in plain words."""
