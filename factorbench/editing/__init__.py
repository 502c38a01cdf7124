"""The one way to edit a configuration file: replace the characters of one value, and prove that nothing else changed.

The proof parses the edited text again. It must hold the same entries as before, but for the one that was to change.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from factorbench.editing import yaml_files
from factorbench.editing.entries import Entry, Format, Refused
from factorbench.editing.formats import format_of
from factorbench.text import printable

__all__ = ["MAX_BYTES", "Document", "Refused", "parse"]

MAX_BYTES = 2**20
_MOST_ENTRIES = 200_000
"""Aliases of aliases can make a short YAML file hold billions."""
_BOM = "\ufeff"


@dataclass(frozen=True)
class Document:
    """A file's text with its entries. Every method raises `Refused` for what it cannot be sure of."""

    path: str
    format: Format
    text: str
    entries: tuple[Entry, ...]

    def find(self, key: str) -> Entry:
        found = [entry for entry in self.entries if entry.key == key]
        if not found and self.format.takes_short_keys:
            found = [entry for entry in self.entries if f".{entry.key}".lower().endswith(f".{key}".lower())]
        if len(found) > 1:
            lines = ", ".join(str(self.text.count("\n", 0, entry.start) + 1) for entry in found[:4])
            hint = f". Name its section, as in {printable(found[-1].key)}" if found[0].key != found[-1].key else ""
            raise Refused(f"it has {key} more than once (lines {lines}){hint}")
        if not found or found[0].value is None:
            raise Refused(f"read as {self.format.name}, it gives no single value for {key}. Put it in with its default")
        if found[0].doubt:
            raise Refused(f"{key} cannot be changed by itself: {found[0].doubt}")
        return found[0]

    def spelling(self, key: str) -> str:
        """The key's value as it is typed, with its quotes."""
        entry = self.find(key)
        return self.text[entry.start : entry.end]

    def key_start(self, entry: Entry) -> int:
        """Where the words begin that lead up to the value on its line."""
        index = self.entries.index(entry)
        start = max(self.text.rfind("\n", 0, entry.start) + 1, self.entries[index - 1].end if index else 0)
        return entry.start - len(self.text[start : entry.start].lstrip(" \t,;"))

    def with_value(self, key: str, value: str) -> "Document":
        entry = self.find(key)
        return self if entry.value == value else self._with_value(entry, value)

    def with_spelling(self, key: str, spelt: str) -> "Document":
        """For a spelling that the key has had before."""
        return self.respelt(self.find(key), spelt)

    def with_yaml_key(self, key: str, value: str) -> "Document":
        """Also for a key that the file lacks. Of one that comes twice, the last is changed, since that one counts."""
        if found := [entry for entry in self.entries if entry.key == key and entry.value is not None]:
            if found[-1].doubt:
                raise Refused(f"{key} cannot be changed by itself: {found[-1].doubt}")
            return self if found[-1].value == value else self._with_value(found[-1], value)
        try:
            after = parse(self.path, yaml_files.with_new_key(self.text, key.split("."), value))
        except Refused as refusal:
            raise Refused(f"{key} cannot be added: {refusal}") from None
        # An empty section that receives the key is no entry any more.
        others = [
            entry for entry in self.entries if entry.value is not None or not f"{key}.".startswith(f"{entry.key}.")
        ]
        added = [entry.value for entry in after.entries if entry.key == key]
        if added != [value] or _meaning([entry for entry in after.entries if entry.key != key]) != _meaning(others):
            raise Refused(f"{key} cannot be added without changing another key")
        return after

    def respelt(self, entry: Entry, spelt: str) -> "Document":
        if spelt == self.text[entry.start : entry.end]:
            return self
        spills = Refused(f"{entry.key} cannot take that level without a change to something else in the file")
        try:
            after = parse(self.path, f"{self.text[: entry.start]}{spelt}{self.text[entry.end :]}")
        except Refused:
            raise spills from None
        index = self.entries.index(entry)
        before_others, after_others = ((*each[:index], *each[index + 1 :]) for each in (self.entries, after.entries))
        if len(after.entries) != len(self.entries) or _meaning(after_others) != _meaning(before_others):
            raise spills
        new = after.entries[index]
        if (new.path, new.start, new.end) != (entry.path, entry.start, entry.start + len(spelt)):
            raise spills
        if new.doubt:
            raise Refused(f"{entry.key} cannot take that level: {new.doubt}")
        return after

    def _with_value(self, entry: Entry, value: str) -> "Document":
        try:
            spelt = self.format.spell(value, self.text[entry.start : entry.end])
        except Refused as refusal:
            raise Refused(f"{entry.key} cannot take that level: {refusal}") from None
        after = self.respelt(entry, spelt)
        if after.entries[self.entries.index(entry)].value != value:
            raise Refused(f"{entry.key} cannot take that level: it would be read as another value")
        return after


@functools.lru_cache(maxsize=16)
def parse(path: str, text: str) -> Document:
    """`path` helps to tell the format."""
    if len(text) > MAX_BYTES:
        raise Refused("it is larger than 1 MiB, which is the limit")
    if "\0" in text:
        raise Refused("it holds NUL bytes, as a binary file or one in UTF-16 does")
    if re.search(r"\r(?!\n)", text):
        raise Refused("it has a carriage return that is not before a line feed, which programs read differently")
    body = text.removeprefix(_BOM)
    try:
        file_format = format_of(path, body)
        found = list(islice(file_format.parse(body), _MOST_ENTRIES + 1))
    except RecursionError:
        raise Refused("it is nested too deeply") from None
    if len(found) > _MOST_ENTRIES:
        raise Refused(f"it has over {_MOST_ENTRIES:,} values, which is the limit")
    shift = len(text) - len(body)
    entries = (replace(entry, start=entry.start + shift, end=entry.end + shift) for entry in found)
    return Document(path, file_format, text, tuple(entries))


def _meaning(entries: Sequence[Entry]) -> list[tuple[tuple[str, ...], str | None]]:
    return [(entry.path, entry.value) for entry in entries]
