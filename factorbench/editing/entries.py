"""What every format's parser gives: the values of a file, each with its key and its place."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from factorbench.errors import FactorbenchError

SEVERAL_LINES = "its value goes on over several lines"


class Refused(FactorbenchError):
    """The edit cannot be proved. The message quotes nothing from the file, which may hold secrets."""


@dataclass(frozen=True)
class Entry:
    path: tuple[str, ...]
    start: int
    end: int
    """The value's place in the text, with its quotes."""
    value: str | None
    """Without quotes and escapes. None for what has no value of its own, such as a flag or an empty list."""
    doubt: str = ""
    """Why replacing it might change more than one value."""

    @property
    def key(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Format:
    name: str
    parse: Callable[[str], Iterable[Entry]]
    """Raises `Refused` for a text that is not of this format."""
    spell: Callable[[str, str], str]
    """A value as it is written in place of the given spelling. What was in quotes stays so, and keeps its type."""
    takes_short_keys: bool = True
    """A key may leave out its sections, and differ in case, as long as only one entry fits."""


def unreadable(text: str, index: int, format_name: str) -> Refused:
    line = text.count("\n", 0, index) + 1
    return Refused(f"line {line} cannot be read as {format_name}")


def is_quoted(spelt: str) -> bool:
    return len(spelt) > 1 and spelt[0] in "\"'" and spelt[-1] == spelt[0] and spelt[0] not in spelt[1:-1]


def unquoted(spelt: str) -> str:
    return spelt[1:-1] if is_quoted(spelt) else spelt


def spell_plainly(value: str, like: str) -> str:
    """For the formats whose programs disagree on escapes."""
    if not is_quoted(like):
        return value
    if like[0] in value or "\\" in value:
        raise Refused("its value is in quotes, and the level has a quote or a backslash")
    return f"{like[0]}{value}{like[0]}"
