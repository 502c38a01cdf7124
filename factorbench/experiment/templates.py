"""Fill in Ansible's templates so that each variable means what was typed.

Ansible goes by a value's type. So `rate * 2` repeats the text that `-e rate=1000` gives, and `{{ version }}` prints
YAML's 3.10 as 3.1. Here the use decides: what a template computes with is a number, and what it only prints is the
text that was typed.
"""

import functools
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jinja2
from ansible.errors import AnsibleError
from ansible.template import Templar, is_trusted_as_template
from jinja2 import nodes

from factorbench.errors import FactorbenchError
from factorbench.experiment.source import inventory_value_as_typed
from factorbench.fields import as_quantity, is_number

_ARITHMETIC = (nodes.Mul, nodes.Sub, nodes.Div, nodes.FloorDiv, nodes.Pow, nodes.Neg)
_DEFAULTS = ("default", "d", "mandatory")
_PRINTING_FILTERS = (*_DEFAULTS, "quote", "string", "join", "trim", "first", "last", "list", "urlencode")
_NUMERIC_FILTERS = ("min", "max", "sum", "round", "abs")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Templates:
    templar: Templar
    host: str
    variables: Mapping[str, Any]
    as_typed: Mapping[str, Any]
    """The experiment file's variables once more, as typed where YAML made something else of them."""

    def value(self, name: str) -> Any:
        return self.render(name, self.variables.get(name))

    def render(self, place: str, value: Any) -> Any:
        """A plain value, without Ansible's tags. `place` is for messages."""
        if value is None:
            return None
        try:
            filled = self._fill(value, self._as_meant(place, value))
        except AnsibleError as error:
            cause = str(error).splitlines()[0]
            mend = "Set it in the inventory or with -e." if "undefined" in cause else "Mend the template."
            if "vault" in cause.lower():
                mend = "Give the vault's password with --ask-vault-pass."
            if "comment" in cause:
                mend = "To Jinja, {# starts a comment, as in ${#X}. Put !unsafe before the value."
            raise FactorbenchError(f"{self.host}: {place}: {cause.rstrip('.')}. {mend}") from None
        return filled

    def _fill(self, value: Any, variables: dict[str, Any]) -> Any:
        filled = self.templar.copy_with_new_env(available_variables=variables).template(value)
        return json.loads(json.dumps(filled, default=str))

    def _trees_behind(self, value: Any, seen: set[str]) -> Iterator[nodes.Template]:
        """The templates in a value, each after those of the variables that it uses. `seen` gathers their names."""
        for tree in _trees(value):
            for name in (node.name for node in tree.find_all(nodes.Name)):
                if name not in seen:
                    seen.add(name)
                    yield from self._trees_behind(self.variables.get(name), seen)
            yield tree

    def _as_meant(self, place: str, value: Any) -> dict[str, Any]:
        used: set[str] = set()
        trees = list(self._trees_behind(value, used))
        computed = {name for tree in trees for name in _names_not_only_printed(tree)}
        for name in list(computed):
            list(self._trees_behind(self.variables.get(name), computed))
        meant = dict(self.variables)
        for name in (used - computed) & meant.keys():
            meant[name] = self.as_typed[name] if name in self.as_typed else inventory_value_as_typed(name, meant[name])

        def text_of(operand: nodes.Node) -> str | None:
            """None if it is no variable that holds a text."""
            if isinstance(operand, nodes.Name) and isinstance(meant.get(operand.name), str):
                with suppress(AnsibleError):
                    return text if isinstance(text := self._fill(meant[operand.name], meant), str) else None
            return None

        def is_word(operand: nodes.Node) -> bool:
            if isinstance(operand, nodes.Const):
                return isinstance(operand.value, str)
            return (text := text_of(operand)) is not None and not is_number(as_quantity(text))

        for tree in trees:
            for operands, may_be_texts in _calculations(tree):
                if may_be_texts and any(map(is_word, operands)):
                    continue
                for operand in operands:
                    if isinstance(operand, nodes.Name) and is_number(number := as_quantity(text_of(operand))):
                        meant[operand.name] = number
                    elif _is_lookup_of_text(operand) and not may_be_texts:
                        raise FactorbenchError(
                            f"{self.host}: {place}: a lookup gives a text, which arithmetic would repeat or refuse. "
                            "Write lookup(...) | int, or | float."
                        )
            for condition in _conditions(tree):
                if (truth := _TRUTHS.get((text_of(condition) or "").lower())) is not None:
                    meant[condition.name] = truth
        return meant


def is_template(value: object) -> bool:
    return isinstance(value, str) and is_trusted_as_template(value) and ("{{" in value or "{%" in value)


def _trees(value: Any) -> Iterator[nodes.Template]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _trees(part)
    elif is_template(value) and (tree := _parsed(str.__str__(value))):
        yield tree


@functools.cache
def _parsed(text: str) -> nodes.Template | None:
    """Ansible reports a mistake in it."""
    with suppress(jinja2.TemplateError, RecursionError):
        return jinja2.Environment().parse(text)
    return None


def _names_not_only_printed(node: nodes.Node, printed: bool = False) -> Iterator[str]:
    if isinstance(node, nodes.Name):
        if not printed:
            yield node.name
        return
    if isinstance(node, nodes.Test) and node.name in ("defined", "undefined") and isinstance(node.node, nodes.Name):
        return
    passes_on = isinstance(node, nodes.Concat | nodes.List | nodes.Getattr | nodes.Getitem | nodes.CondExpr)
    passes_on |= isinstance(node, nodes.Filter) and node.name in _PRINTING_FILTERS
    for child in node.iter_child_nodes():
        decides = child is getattr(node, "test", None) or child is getattr(node, "arg", None)
        is_printed = isinstance(node, nodes.Output) or (printed and passes_on and not decides)
        yield from _names_not_only_printed(child, is_printed)


def _alternatives(node: nodes.Node | None) -> Iterator[nodes.Node]:
    """What an operand may stand for, as `rate` and `base` in `rate | default(base)`."""
    if isinstance(node, nodes.Filter) and node.name in _DEFAULTS:
        parts: list[nodes.Node | None] = [node.node, *node.args[:1]]
    elif isinstance(node, nodes.CondExpr):
        parts = [node.expr1, node.expr2]
    else:
        yield from filter(None, [node])
        return
    for part in parts:
        yield from _alternatives(part)


def _calculations(tree: nodes.Template) -> Iterator[tuple[list[nodes.Node], bool]]:
    """The operands of each, and whether it also has a meaning for texts, as `+` and `==` do."""
    for node in tree.find_all(nodes.Expr):
        if isinstance(node, nodes.Compare) and not any(operand.op in ("in", "notin") for operand in node.ops):
            operands: list[nodes.Node] = [node.expr, *(operand.expr for operand in node.ops)]
        elif isinstance(node, (*_ARITHMETIC, nodes.Add, nodes.Mod)):
            operands = list(node.iter_child_nodes())
        elif isinstance(node, nodes.Filter) and node.name in _NUMERIC_FILTERS and node.node:
            operands = [*node.node.items] if isinstance(node.node, nodes.List) else [node.node]
        elif isinstance(node, nodes.Call) and getattr(node.node, "name", "") == "range":
            operands = [*node.args]
        else:
            continue
        yield [each for operand in operands for each in _alternatives(operand)], not isinstance(node, _ARITHMETIC)


def _conditions(tree: nodes.Template) -> Iterator[nodes.Name]:
    pending: list[nodes.Node] = [node.test for node in tree.find_all(nodes.If)]
    pending += (node.test for node in tree.find_all(nodes.CondExpr))
    pending += tree.find_all(nodes.Not)
    pending += (node.node for node in tree.find_all(nodes.Filter) if node.name == "ternary" and node.node)
    while pending:
        for node in _alternatives(pending.pop()):
            if isinstance(node, nodes.And | nodes.Or | nodes.Not):
                pending += node.iter_child_nodes()
            elif isinstance(node, nodes.Name):
                yield node


def _is_lookup_of_text(node: nodes.Node) -> bool:
    if not (isinstance(node, nodes.Call) and getattr(node.node, "name", "") == "lookup" and node.args):
        return False
    return str(getattr(node.args[0], "value", "")).rpartition(".")[2] in ("env", "file", "pipe", "ini")
