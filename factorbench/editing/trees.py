"""JSON, TOML and shell variables, through tree-sitter's grammars."""

import json
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import tree_sitter_bash
import tree_sitter_json
import tree_sitter_toml
from tree_sitter import Language, Node, Parser

from factorbench.editing.entries import Entry, Format, Refused, unreadable

_JSON_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_SHELL_EXPANDS = re.compile(r"[$`]")


def _root(text: str, grammar: object, format_name: str) -> Node:
    # With one byte for each character, a node's place is its place in the text.
    root = Parser(Language(grammar)).parse(text.encode("ascii", "replace")).root_node
    if not root.has_error:
        return root
    while faulty := [child for child in root.children if child.has_error]:
        root = faulty[0]
    raise unreadable(text, root.start_byte, format_name)


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _spelt(text: str, node: Node) -> str:
    return text[node.start_byte : node.end_byte]


def _parse_json(text: str) -> Iterator[Entry]:
    # The grammar lacks the plus sign of an exponent.
    root = _root(re.sub(r"(?<=\d[eE])\+", "-", text), tree_sitter_json.language(), "JSON")
    for document in _parts(root):
        yield from _json_entries(text, document, ())


def _json_entries(text: str, node: Node, path: tuple[str, ...]) -> Iterator[Entry]:
    if node.type not in ("object", "array"):
        yield Entry(path, node.start_byte, node.end_byte, _json_text(text, node))
    elif not _parts(node):
        yield Entry(path, node.start_byte, node.end_byte, None)
    elif node.type == "array":
        for index, item in enumerate(_parts(node)):
            yield from _json_entries(text, item, (*path, str(index)))
    else:
        for key, value in map(_parts, _parts(node)):
            yield from _json_entries(text, value, (*path, _json_text(text, key)))


def _json_text(text: str, node: Node) -> str:
    try:
        return str(json.loads(_spelt(text, node))) if node.type == "string" else _spelt(text, node)
    except ValueError:
        raise unreadable(text, node.start_byte, "JSON") from None


def _spell_json(value: str, like: str) -> str:
    is_bare = _JSON_LITERAL.fullmatch(value) and not like.startswith('"')
    return value if is_bare else json.dumps(value, ensure_ascii=False)


def _parse_toml(text: str) -> Iterator[Entry]:
    root = _root(text, tree_sitter_toml.language(), "TOML")
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise Refused("it cannot be read as TOML") from None
    lengths: Counter[tuple[str, ...]] = Counter()
    for node in _parts(root):
        if node.type == "pair":
            yield from _toml_entries(text, node, ())
            continue
        header, *pairs = _parts(node)
        *parents, last = _toml_key(text, header)
        path: tuple[str, ...] = ()
        for name in parents:
            path += (name,)
            # Below an array of tables, a header means its latest table.
            if lengths[path]:
                path += (str(lengths[path] - 1),)
        path += (last,)
        if node.type == "table_array_element":
            lengths[path] += 1
            path += (str(lengths[path] - 1),)
        for pair in pairs:
            yield from _toml_entries(text, pair, path)


def _toml_entries(text: str, node: Node, path: tuple[str, ...]) -> Iterator[Entry]:
    if node.type == "pair":
        key, value = _parts(node)
        yield from _toml_entries(text, value, (*path, *_toml_key(text, key)))
    elif node.type not in ("array", "inline_table"):
        yield Entry(path, node.start_byte, node.end_byte, _toml_text(_spelt(text, node)))
    elif not _parts(node):
        yield Entry(path, node.start_byte, node.end_byte, None)
    else:
        for index, part in enumerate(_parts(node)):
            yield from _toml_entries(text, part, (*path, str(index)) if node.type == "array" else path)


def _toml_key(text: str, node: Node) -> list[str]:
    if node.type == "dotted_key":
        return [name for part in _parts(node) for name in _toml_key(text, part)]
    return [_toml_text(_spelt(text, node))]


def _toml_text(spelt: str) -> str:
    return str(tomllib.loads(f"value = {spelt}")["value"]) if spelt.startswith(("'", '"')) else spelt


def _spell_toml(value: str, like: str) -> str:
    if not like.startswith(("'", '"')) and re.fullmatch(r"[\w.:+-]+", value):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(f"value = {value}")
            return value
    return json.dumps(value, ensure_ascii=False)


def _parse_shell(text: str) -> Iterator[Entry]:
    return _assignments(text, _root(text, tree_sitter_bash.language(), "a shell script"))


def _assignments(text: str, node: Node) -> Iterator[Entry]:
    if node.type != "variable_assignment":
        for child in node.named_children:
            yield from _assignments(text, child)
        return
    name, operator, *_ = node.children
    start, end = operator.end_byte, node.end_byte
    spelt = text[start:end]
    try:
        words = shlex.split(spelt)
    except ValueError:
        words = [spelt, ""]
    is_simple = len(words) <= 1 and operator.type == "=" and not spelt.startswith(("(", "$'"))
    # In `A=two words`, a shell runs the second word, but systemd and Docker take both for the value.
    is_simple &= node.parent is not None and node.parent.type != "command"
    doubt = "" if is_simple else "its value is not one word or one quoted text"
    yield Entry((_spelt(text, name),), start, end, "".join(words) if is_simple else spelt, doubt)


def _spell_shell(value: str, like: str) -> str:
    if _SHELL_EXPANDS.search(value) and _SHELL_EXPANDS.search(like) and not like.startswith("'"):
        raise Refused("the shell expands its value, and a level is put in as plain text")
    if like.startswith('"') and not re.search(r'[$`"\\]', value):
        return f'"{value}"'
    return f"'{value}'" if like.startswith("'") and "'" not in value else shlex.quote(value)


JSON = Format("JSON", _parse_json, _spell_json, takes_short_keys=False)
TOML = Format("TOML", _parse_toml, _spell_toml)
SHELL = Format("shell variables", _parse_shell, _spell_shell)
