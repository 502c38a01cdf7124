"""What a report is made of, and its form as one HTML file."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jinja2

from factorbench.report.summary import State
from factorbench.report.wording import UNKNOWN, Table


@dataclass(frozen=True)
class Picture:
    description: str
    source: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """In an image, an SVG can run no script and fetch nothing."""
        encoded = base64.b64encode(path.read_bytes()).decode()
        return cls(path.stem.replace("_", " "), f"data:image/svg+xml;base64,{encoded}")


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Listing:
    caption: str
    text: str


@dataclass(frozen=True)
class Points:
    """Terms, each with what is to be said of it."""

    entries: Sequence[tuple[str, Sequence[str]]]


@dataclass(frozen=True)
class Fold:
    """Closed until the reader opens it."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Beside:
    """Side by side, where the window is wide enough."""

    blocks: Sequence["Block"]


Block = str | Table | Gallery | Listing | Points | Fold | Beside


@dataclass(frozen=True)
class Line:
    """A row of the opening table."""

    state: State
    condition: str = ""
    levels: Sequence[str] = ()
    baseline: str = UNKNOWN
    score: str = UNKNOWN
    gain: str = ""
    detail: str = ""
    rate: str = ""


@dataclass(frozen=True)
class Chapter:
    """All that is said of one sensor."""

    name: str
    device: str
    lines: Sequence[Line]
    verdicts: Sequence[tuple[str, Sequence[str]]]
    """Sentences, the finding first, under the condition that they hold for."""
    warnings: Sequence[str] = ()
    parts: Sequence[tuple[str, Sequence[Block]]] = ()
    virtual: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    lede: str
    notices: Sequence[str]
    chapters: Sequence[Chapter]
    footer: str

    def as_html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("factorbench.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["kind"] = lambda block: type(block).__name__
        return templates.get_template("report.html").render(document=self)
