"""Directives that end in a semicolon, in blocks between braces, as nginx and BIND have them."""

import re
from collections.abc import Iterator, Sequence

from factorbench.editing.entries import SEVERAL_LINES, Entry, Format, spell_plainly, unquoted, unreadable

_NAME = "nginx's directives"
_TOKEN = re.compile(
    r"""
    (?P<comment> (?:\#|//)[^\n]* | /\*[\s*].*?\*/ )
    | (?P<word> "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | (?!["'])(?:\$\{\w+\}|\\.|[^\s;{}])+ )
    | \S
    """,
    re.VERBOSE | re.DOTALL,
)


def _parse(text: str) -> Iterator[Entry]:
    blocks: list[str] = []
    words: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text):
        if token["comment"]:
            continue
        if token["word"]:
            words.append(token)
            continue
        if _is_assignment(words):
            raise unreadable(text, token.start(), _NAME)
        if token[0] == "{":
            blocks.append(" ".join(unquoted(word[0]) for word in words))
        elif token[0] == "}" and blocks and not words:
            blocks.pop()
        elif token[0] != ";":
            raise unreadable(text, token.start(), _NAME)
        elif words:
            yield _directive(text, blocks, words)
        words = []
    if blocks or words:
        raise unreadable(text, len(text), _NAME)


def _is_assignment(words: Sequence[re.Match[str]]) -> bool:
    """Lines of `key = value;` are another format. nginx has `location = /`."""
    names = [word[0] for word in words[:2]]
    return bool(names) and names[0] != "location" and (names[1:] == ["="] or bool(re.match(r"[\w.]+[=:]", names[0])))


def _directive(text: str, blocks: Sequence[str], words: Sequence[re.Match[str]]) -> Entry:
    name, *arguments = words
    path = (*blocks, unquoted(name[0]))
    if not arguments:
        return Entry(path, name.end(), name.end(), None)
    start, end = arguments[0].start(), arguments[-1].end()
    # A semicolon that is missing, or a comment between the lines, would be taken for a part of the value.
    doubt = SEVERAL_LINES if "\n" in text[name.end() : end] else ""
    return Entry(path, start, end, unquoted(text[start:end]), doubt)


BLOCKS = Format(_NAME, _parse, spell_plainly)
