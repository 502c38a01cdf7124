"""The user's own suricata.yaml with some keys set. Every other byte stays, comments included."""

import json
import re
from collections.abc import Mapping, Sequence

import yaml

_PLAIN = re.compile(r"[\w./+-]+( [\w./+-]+)*")
_FIRST_PORT = "af-packet.0."


def edited(text: str, keys: Mapping[str, str], interface: str) -> str:
    """`keys` are dotted as for `--set`. Raises ValueError where one cannot be put in by itself."""
    try:
        for key, value in keys.items():
            root = _root(text)
            if key.startswith(_FIRST_PORT):
                key = f"af-packet.{_port_entry(root, interface)}.{key.removeprefix(_FIRST_PORT)}"
            others = _leaves(root)
            # Suricata would take a second section of that name in place of the included one, or the reverse.
            if "include" in _children(root) and key.partition(".")[0] not in _children(root):
                raise ValueError(f"{key} may belong in one of the files that it includes")
            text = _with_key(text, root, key.split("."), value, interface) if others.get(key) != value else text
            # An alias, for one, would carry the change to a second place.
            expected = {name: leaf for name, leaf in others.items() if not key.startswith(f"{name}.")} | {key: value}
            if not expected.items() <= _leaves(_root(text)).items():
                raise ValueError(f"{key} cannot be changed without changing another key")
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    return text


def _root(text: str) -> yaml.Node:
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        raise ValueError("it holds no mapping of keys to values")
    return root


def _children(node: yaml.Node | None) -> dict[str, yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): child for key, child in node.value}
    return {str(index): child for index, child in enumerate(node.value)} if isinstance(node, yaml.SequenceNode) else {}


def _leaves(node: yaml.Node, path: str = "") -> dict[str, str]:
    if isinstance(node, yaml.ScalarNode):
        return {path[1:]: node.value}
    return {
        key: leaf for name, child in _children(node).items() for key, leaf in _leaves(child, f"{path}.{name}").items()
    }


def _port_entry(root: yaml.Node, interface: str) -> int:
    """A trial runs on the entry for its interface, or else on the first."""
    entries = _children(_children(root).get("af-packet")).values()
    names = [getattr(_children(entry).get("interface"), "value", None) for entry in entries]
    return names.index(interface) if interface in names else next((i for i, n in enumerate(names) if n != "default"), 0)


def _with_key(text: str, node: yaml.Node, path: Sequence[str], value: str, interface: str) -> str:
    spelt = value if _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)
    while path and path[0] in _children(node):
        node, path = _children(node)[path[0]], path[1:]
    start, end = node.start_mark.index, node.end_mark.index
    if list(path[:2]) == ["af-packet", "0"]:
        path, spelt = path[:1], f"[{{interface: {json.dumps(interface)}, {_flow(path[2:], spelt)}}}]"
    is_value = isinstance(node, yaml.ScalarNode) and (node.tag == "!include" or (path and node.value))
    if is_value or isinstance(node, yaml.SequenceNode) or any(map(str.isdecimal, path)):
        raise ValueError(f"it has no place for {'.'.join(path) or 'a single value there'}")
    if isinstance(node, yaml.ScalarNode):
        spelt = f"{{{_flow(path, spelt)}}}" if path else spelt
        return f"{text[:start]}{' ' * (start == end)}{spelt}{text[end:]}"
    if not (path and isinstance(node, yaml.MappingNode)):
        raise ValueError("it has a section where a single value should go")
    if node.flow_style:
        inside = text.index("{", start) + 1
        return f"{text[:inside]}{_flow(path, spelt)}{', ' * bool(node.value)}{text[inside:]}"
    return _inserted(text, node, path, spelt)


def _flow(path: Sequence[str], spelt: str) -> str:
    return ": {".join(path) + f": {spelt}" + "}" * (len(path) - 1)


def _inserted(text: str, section: yaml.MappingNode, path: Sequence[str], spelt: str) -> str:
    """Under the comment that shows the key's default, if there is one, and else after the section's last value."""
    newline, indent = "\r\n" if "\r\n" in text else "\n", section.value[0][0].start_mark.column
    lines = newline.join(f"{' ' * (indent + 2 * depth)}{name}:" for depth, name in enumerate(path)) + f" {spelt}"
    hints = re.compile(rf"^ {{{indent}}}# ?{re.escape(path[0])}:", re.MULTILINE)
    # From each value to the next key there are only comments, so a line at this indent belongs to this section.
    ends = [_end(child) for _, child in section.value]
    gaps = zip(ends, [*(key.start_mark.index for key, _ in section.value[1:]), section.end_mark.index], strict=True)
    after = next((hint.end() for gap in gaps if (hint := hints.search(text, *gap))), ends[-1])
    line_end = re.compile(r"\r?\n|\Z").search(text, after)
    assert line_end
    return f"{text[: line_end.start()]}{newline}{lines}{text[line_end.start() :]}"


def _end(node: yaml.Node) -> int:
    """Of its last value. A block's own end lies beyond the comments that follow it."""
    if isinstance(node, yaml.ScalarNode):
        return node.end_mark.index - (node.style in ("|", ">"))
    return node.end_mark.index if getattr(node, "flow_style", False) else _end([*_children(node).values()][-1])
