"""YAML, through PyYAML's nodes. Every scalar counts as the text that was typed, as it does for Suricata."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import yaml

from factorbench.editing.entries import Entry, Format, Refused, unreadable

_PLAIN = re.compile(r"-?[\w/.+]([\w/.+%= -]*[\w/.+%=-])?")
_ANCHORS_AND_TAGS = re.compile(r"([&!]\S*\s+(#.*\s+)*)*")


def documents(text: str) -> list[yaml.Node]:
    try:
        return list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        raise unreadable(text, error.problem_mark.index if error.problem_mark else 0, "YAML") from None
    except yaml.reader.ReaderError as error:
        raise unreadable(text, error.position, "YAML in UTF-8") from None


def _parse(text: str) -> Iterator[Entry]:
    for root in documents(text):
        yield from _entries(text, root, ())


def _entries(text: str, node: yaml.Node, path: tuple[str, ...]) -> Iterator[Entry]:
    """An alias gives its anchor's entries again, so an edit of either shows as two changes."""
    start, end = node.start_mark.index, node.end_mark.index
    if not isinstance(node, yaml.ScalarNode):
        if not node.value:
            yield Entry(path, start, end, None)
        latest = dict(_children(node))
        for name, child in _children(node):
            for entry in _entries(text, child, (*path, name)):
                yield entry if child is latest[name] else replace(entry, doubt="its section comes again further down")
        return
    if not (node.value or node.style):
        yield Entry(path, start, end, None)
        return
    properties = _ANCHORS_AND_TAGS.match(text, start, end)
    assert properties
    doubt = "its value has a tag, such as !include" if "!" in properties[0] else ""
    # A block scalar's end lies beyond the line breaks that follow it.
    yield Entry(path, properties.end(), start + len(text[start:end].rstrip()), node.value, doubt)


def _children(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        return [(key.value if isinstance(key, yaml.ScalarNode) else "?", child) for key, child in node.value]
    if isinstance(node, yaml.SequenceNode):
        return [(str(index), child) for index, child in enumerate(node.value)]
    return []


def _spell(value: str, like: str) -> str:
    if like.startswith("'") and "'" not in value:
        return f"'{value}'"
    is_plain = _PLAIN.fullmatch(value) and not like.startswith(("'", '"', "|", ">"))
    return value if is_plain else json.dumps(value, ensure_ascii=False)


YAML = Format("YAML", _parse, _spell, takes_short_keys=False)


def with_new_key(text: str, path: Sequence[str], value: str) -> str:
    """Not proved: see `Document.with_yaml_key`. The path may lead to one item past the end of a list."""
    roots = documents(text)
    if len(roots) != 1 or not isinstance(roots[0], yaml.MappingNode):
        raise Refused("the file holds no mapping of keys to values")
    node: yaml.Node = roots[0]
    while path and path[0] in dict(_children(node)):
        node, path = dict(_children(node))[path[0]], path[1:]
    spelt = _spell(value, "")
    if isinstance(node, yaml.ScalarNode) and not node.value:
        start, end = node.start_mark.index, node.end_mark.index
        return f"{text[:start]}{' ' if start == end else ''}{_flow(path, spelt)}{text[end:]}"
    if isinstance(node, yaml.ScalarNode) or not path:
        raise Refused("the file has no place for it")
    if isinstance(node, yaml.SequenceNode):
        return _with_last_item(text, node, path, spelt)
    assert isinstance(node, yaml.MappingNode)
    if node.flow_style:
        inside = text.index("{", node.start_mark.index) + 1
        comma = ", " if node.value else ""
        return f"{text[:inside]}{path[0]}: {_flow(path[1:], spelt)}{comma}{text[inside:]}"
    return _with_lines(text, _place_for(text, node, path[0]), node.value[0][0].start_mark.column, _block(path, spelt))


def _flow(path: Sequence[str], spelt: str) -> str:
    for name in reversed(path):
        spelt = f"[{spelt}]" if name.isdecimal() else f"{{{name}: {spelt}}}"
    return spelt


def _block(path: Sequence[str], spelt: str) -> list[str]:
    if not path:
        return [spelt]
    first, *others = _block(path[1:], spelt)
    if path[0].isdecimal():
        return [f"- {first}", *(f"  {line}" for line in others)]
    if len(path) == 1:
        return [f"{path[0]}: {first}"]
    return [f"{path[0]}:", *(f"  {line}" for line in (first, *others))]


def _with_last_item(text: str, items: yaml.SequenceNode, path: Sequence[str], spelt: str) -> str:
    if items.flow_style:
        after = _end(text, items.value[-1]) if items.value else items.end_mark.index - 1
        return f"{text[:after]}{', ' if items.value else ''}{_flow(path[1:], spelt)}{text[after:]}"
    dash = re.compile(r"^( *)-\s", re.MULTILINE).search(text, text.rfind("\n", 0, items.start_mark.index) + 1)
    if not dash:
        raise Refused("the file has no place for it")
    indent = len(dash[1])
    # Comments that are indented under the last item stay with it.
    its_comments = re.compile(rf"[^\r\n]*(\r?\n {{{indent + 1},}}#[^\r\n]*)*").match(text, _end(text, items))
    assert its_comments
    return _with_lines(text, its_comments.end(), indent, _block(path, spelt))


def _place_for(text: str, section: yaml.MappingNode, name: str) -> int:
    """Under the comment that shows the key's default, if there is one, and else after the section's last value."""
    indent = section.value[0][0].start_mark.column
    hint = re.compile(rf"^ {{{indent}}}# ?{re.escape(name)}:", re.MULTILINE)
    # From each value to the next key there are only comments, so a line at this indent belongs to this section.
    ends = [_end(text, child) for _, child in section.value]
    gaps = zip(ends, [*(key.start_mark.index for key, _ in section.value[1:]), section.end_mark.index], strict=True)
    return next((found.end() for gap in gaps if (found := hint.search(text, *gap))), ends[-1])


def _with_lines(text: str, after: int, indent: int, lines: Sequence[str]) -> str:
    line_end = re.compile(r"\r?\n|\Z").search(text, after)
    assert line_end
    newline = "\r\n" if "\r\n" in text else "\n"
    added = "".join(f"{newline}{' ' * indent}{line}" for line in lines)
    return f"{text[: line_end.start()]}{added}{text[line_end.start() :]}"


def _end(text: str, node: yaml.Node) -> int:
    """Of its last value. A block's own end lies beyond the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(text, _children(node)[-1][1])
    return len(text[: node.end_mark.index].rstrip())
