"""The experiment file as it was typed, where YAML would make something else of it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from factorbench.ansible_internals import file_of, position_of
from factorbench.errors import FactorbenchError
from factorbench.fields import is_number

MAX_BYTES = 2**20
_MAX_NODES = 100_000
_TEXT = "tag:yaml.org,2002:str"
_INTEGER = "tag:yaml.org,2002:int"
_LEVEL_KEYS = ("low", "high", "levels", "value")
# YAML 1.1 reads these as booleans, as octal, hex, binary or base-60 numbers, and as dates.
_SURPRISING = re.compile(r"(?i)on|off|yes|no|[-+]?0[\dxb_].*|\d+(:\d+)+(\.\d*)?|\d{4}-\d\d?-\d\d?.*")
# As a number it would lose its last digit, and the version 3.10 would be 3.1.
_LAST_ZERO = re.compile(r"\d+\.\d+0")
_AMOUNT_KEYS = {"min", "max", "knob", "traffic", "step"}

# Text copied from a web page has these in its indents and after its keys, where YAML takes them for letters.
_NO_BREAK_SPACE = re.compile(r"""[ -]*\xa0|[^#"']*:\xa0""")


def outline(text: str, source: str) -> yaml.Node:
    """The file's nodes. Refuses what is not one mapping, and keys given twice, of which YAML would keep the last."""
    for number, typed in enumerate(text.splitlines(), 1):
        if _NO_BREAK_SPACE.match(typed):
            raise FactorbenchError(f"{source}: line {number} has a non-breaking space. Type a plain space instead.")
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise FactorbenchError(
            f"{source}: {line}not valid YAML: {error.problem}. Indent with spaces, and quote a value that "
            "starts with {{ or holds ': '."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise FactorbenchError(f"{source}: not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(root, yaml.MappingNode):
        raise FactorbenchError(f"{source}: it holds no keys. It needs experiment, workload and response.")
    pending: list[yaml.Node] = [root]
    for _ in range(_MAX_NODES):
        if not pending:
            return root
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            _check_keys(node, source)
            pending += (value for _, value in node.value)
    raise FactorbenchError(f"{source}: its aliases expand to more than {_MAX_NODES:,} values, which is the limit.")


def anchored_keys(text: str) -> set[str]:
    """The top-level keys that hold an anchor, and so are of use without any template."""
    return set(re.findall(r"(?m)^(\w+): +&", text))


def _check_keys(node: yaml.MappingNode, source: str) -> None:
    seen = set()
    for key, _ in node.value:
        place = f"{source}: line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise FactorbenchError(f'{place}: a value that starts with {{{{ must be quoted, as in "{{{{ name }}}}".')
        if key.value in seen:
            raise FactorbenchError(f"{place}: the key '{key.value}' is given twice. Keep one.")
        seen.add(key.value)


def with_levels_as_typed(values: dict[str, Any], root: yaml.Node, source: str) -> dict[str, Any]:
    """`values` with levels such as `off`, `010` and `1:30` kept as the texts that were typed."""
    typed = dict(values)
    _refuse_octal(root, source)
    _refuse_thousands(root, source)
    sections = _entries(root)
    for section in ("factors", "controls"):
        if isinstance(sections.get(section), yaml.SequenceNode):
            typed[section] = [
                _change_as_typed(change, node, f"{source}: {section}[{index}]")
                for index, (change, node) in enumerate(zip(values[section], sections[section].value, strict=True))
            ]
    if exclude := _entries(sections.get("design")).get("exclude"):
        typed["design"] = {**values["design"], "exclude": _as_typed(values["design"]["exclude"], exclude)}
    return typed


def variables_as_typed(values: dict[str, Any], root: yaml.Node) -> dict[str, Any]:
    """Each top-level value, with such texts kept throughout."""
    return {name: _as_typed(values[name], node) for name, node in _entries(root).items() if name in values}


def inventory_value_as_typed(name: str, value: Any) -> Any:
    """With such texts read again from the file that it came from. There, INI also makes a list of "0,1"."""
    line, column = position_of(value) or (0, 0)
    if column is None and (isinstance(value, list) or is_number(value)):
        found = re.search(rf"""(?<!\w){re.escape(name)}\s*=\s*["']?([\w.,]+)["']?(?!\S)""", _line_of(value, line))
        return found[1] if found and found[1] != str(value) else value
    if isinstance(value, dict):
        return {key: inventory_value_as_typed("", part) for key, part in value.items()}
    if isinstance(value, list):
        return [inventory_value_as_typed("", part) for part in value]
    if column and is_number(value) and (found := re.match(r"[\w.:+-]+", _line_of(value, line)[column - 1 :])):
        return found[0] if _is_changed(found[0]) and yaml.safe_load(found[0]) == value else value
    return value


def _line_of(value: object, number: int) -> str:
    with suppress(OSError, IndexError):
        return Path(file_of(value) or "").read_text(errors="replace").split("\n")[number - 1]
    return ""


def _is_changed(text: str) -> bool:
    return bool(_SURPRISING.fullmatch(text) or _LAST_ZERO.fullmatch(text))


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    """A mapping's values by key, with those that `<<` merges in."""
    own = {key.value: value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}
    merged = own.pop("<<", None)
    for other in merged.value if isinstance(merged, yaml.SequenceNode) else filter(None, [merged]):
        own = _entries(other) | own
    return own


def _refuse_octal(node: yaml.Node, source: str) -> None:
    """Outside levels, where 010 is kept as a text, it can only be a slip."""
    if isinstance(node, yaml.ScalarNode) and node.tag == _INTEGER and re.fullmatch(r"0+[1-7][0-7]+", node.value):
        raise FactorbenchError(
            f"{source}: line {node.start_mark.line + 1}: YAML reads {node.value} as {int(node.value, 8)}. "
            "Drop the leading zero, or quote it."
        )
    children = [child for key, child in _entries(node).items() if key not in (*_LEVEL_KEYS, "exclude")]
    for child in node.value if isinstance(node, yaml.SequenceNode) else children:
        _refuse_octal(child, source)


def _refuse_thousands(node: yaml.Node, source: str) -> None:
    """In [1,500, 2,000] the spaces show that two numbers are meant, and YAML reads four."""
    children = node.value if isinstance(node, yaml.SequenceNode) else list(_entries(node).values())
    if isinstance(node, yaml.SequenceNode) and node.flow_style:
        pairs = list(pairwise(children))
        tight = [(one, two) for one, two in pairs if two.start_mark.index == one.end_mark.index + 1]
        spelt = [f"{one.value},{two.value}" for one, two in tight]
        if 0 < len(tight) < len(pairs) and all(re.fullmatch(r"\d{1,3},\d{3}", text) for text in spelt):
            raise FactorbenchError(
                f"{source}: line {node.start_mark.line + 1}: YAML reads {spelt[0]} as two values. Write a number with "
                "no comma in it, and a space after each comma between values."
            )
    for child in children:
        _refuse_thousands(child, source)


def _change_as_typed(change: Any, node: yaml.Node, place: str) -> Any:
    entries = _entries(node)
    levels = {key: entries[key] for key in _LEVEL_KEYS if key in entries}
    if "file" in entries and not entries.keys() & {"min", "max"}:
        for key, level in levels.items():
            for scalar in level.value if isinstance(level, yaml.SequenceNode) else [level]:
                if isinstance(scalar, yaml.ScalarNode) and scalar.style is None and scalar.tag != _TEXT:
                    name = f" ({change['name']})" if "name" in change else ""
                    raise FactorbenchError(
                        f"{place}{name}: {key}: a file's level is text, and YAML does not read {scalar.value} as "
                        f'text. Quote it: "{scalar.value}".'
                    )
    if not levels:
        return change
    amounts = bool(entries.keys() & _AMOUNT_KEYS) or _is_padded(levels.values())
    return {**change, **{key: _as_typed(change[key], level, amounts) for key, level in levels.items()}}


def _is_padded(nodes: Iterable[yaml.Node]) -> bool:
    """Whether they are fractions of one length, as in [0.25, 0.50]."""
    scalars = (each for node in nodes for each in (node.value if isinstance(node, yaml.SequenceNode) else [node]))
    texts = [str(scalar.value) for scalar in scalars]
    return len(texts) > 1 and len(set(map(len, texts))) == 1 and all(re.fullmatch(r"0\.\d+", text) for text in texts)


def _as_typed(value: Any, node: yaml.Node, amounts: bool = False) -> Any:
    """With `amounts`, 1.50 can only be a number."""
    if isinstance(node, yaml.SequenceNode) and isinstance(value, list):
        amounts = amounts or _is_padded([node])
        return [_as_typed(item, child, amounts) for item, child in zip(value, node.value, strict=True)]
    if isinstance(node, yaml.MappingNode) and isinstance(value, dict):
        entries = _entries(node)
        amounts = amounts or bool(entries.keys() & _AMOUNT_KEYS)
        return {key: _as_typed(item, entries[key], amounts) if key in entries else item for key, item in value.items()}
    if not isinstance(node, yaml.ScalarNode) or node.style is not None or isinstance(value, str):
        return value
    changed = _SURPRISING.fullmatch(node.value) or (_LAST_ZERO.fullmatch(node.value) and not amounts)
    return node.value if changed else value
