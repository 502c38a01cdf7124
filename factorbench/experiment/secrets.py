"""Which variables are secret, and keeping their values out of a text."""

import copy
import functools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml
from ansible.template import trust_as_template
from ansible.vars.hostvars import HostVars

from factorbench.ansible_internals import file_of, is_sealed, is_vault_file
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import Experiment
from factorbench.experiment.secret_names import is_secret, is_secret_name
from factorbench.experiment.templates import Templates, is_template
from factorbench.experiment.wiring import Wiring

MASK = "[secret]"
SHORTEST = 4
"""Hiding a shorter text would garble every message."""

_PIECE = 8
# Ansible's views of all variables, and what the results must state even if it is kept in a vault.
_NEVER_SECRET = {"hostvars", "vars", "groups", "results_dir", "vars_file", *Wiring.model_fields}
_PASSWORD_MANAGER = re.compile(r"pass|vault|secret|keyring|bitwarden|sops|conjur|credstash")


@functools.cache
def _is_vault(file: str | None) -> bool:
    with suppress(OSError, ValueError):
        return file is not None and Path(file).is_file() and is_vault_file(Path(file))
    return False


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The single values in a variable, by dotted name."""
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(f"{name}.{key}", part)
    else:
        yield name, value


def sources(variables: Mapping[str, Any], templates: Templates, *, strict: bool = True) -> dict[str, Any]:
    """The untemplated values that are vaulted, or named like a secret, by dotted name.

    A file that is encrypted as a whole also holds plain settings. Unless `strict`, its numbers are taken for those.
    """

    def is_source(name: str, value: Any) -> bool:
        if is_sealed(value) or (_is_vault(file_of(value)) and (strict or isinstance(value, str))):
            return True
        # The keys of the experiment itself are ours, and say nothing of the kind.
        if name.partition(".")[0] in Experiment.model_fields or not is_secret_name(name):
            return False
        with suppress(FactorbenchError):
            value = templates.render(name, value) if is_template(value) else value
        return is_secret(name, value)

    parts = [part for name in variables.keys() - _NEVER_SECRET for part in leaves(str(name), variables[name])]
    # A YAML alias gives the same object another name.
    found = {name: value for name, value in parts if is_source(name, value)}
    objects = {id(value) for value in found.values() if file_of(value)}
    return found | {name: value for name, value in parts if id(value) in objects}


def _masked(name: str, value: Any, secret: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(f"{name}.{key}", part, secret) for key, part in value.items()}
    if isinstance(value, list):
        return [_masked(f"{name}.{index}", part, secret) for index, part in enumerate(value)]
    return MASK if name in secret else value


def _all_masked(variables: Mapping[str, Any], secret: Collection[str]) -> dict[str, Any]:
    holders = {name.partition(".")[0] for name in secret}
    return {name: _masked(name, value, secret) if name in holders else value for name, value in variables.items()}


def without_secrets(templates: Templates, *, strict: bool) -> Templates:
    """The same templates for one who knows no secret: each is the mask, also in `hostvars`, `vars` and lookups.

    Whatever they give can be stored, since no secret went into it.
    """
    secret = sources(templates.variables, templates, strict=strict)
    variables = _masked_variables(templates, secret)
    hosts = variables.get("hostvars")

    @functools.cache
    def of_host(host: str) -> Any:
        assert hosts is not None
        own = hosts.raw_get(host) if isinstance(hosts, HostVars) else hosts[host]
        if not isinstance(own, dict):
            return own
        theirs = Templates(templates.templar, host, own, {})
        return _masked_variables(theirs, sources(own, theirs, strict=strict))

    if isinstance(hosts, HostVars):
        variables["hostvars"] = copy.copy(hosts)
        variables["hostvars"].raw_get = of_host
    elif hosts:
        variables["hostvars"] = {host: of_host(host) for host in hosts}
    return replace(templates, variables=variables, as_typed=_all_masked(templates.as_typed, secret))


def _masked_variables(templates: Templates, secret: Collection[str]) -> dict[str, Any]:
    variables = _all_masked(templates.variables, secret)
    if "vars" in variables:
        variables["vars"] = {name: value for name, value in variables.items() if name != "vars"}

    def guarded(function: str) -> Callable[..., Any]:
        def look_up(plugin: str, *terms: Any, **options: Any) -> Any:
            if _fetches_a_secret(plugin, terms):
                return MASK if function == "lookup" else [MASK]
            # With Ansible's own function, which the variable of the same name would hide.
            others = {name: value for name, value in variables.items() if name != function}
            call = trust_as_template(f"{function}(*__terms, **__options)")
            given = {"__terms": [plugin, *terms], "__options": options}
            templar = templates.templar.copy_with_new_env(available_variables=others)
            return templar.evaluate_expression(call, local_variables=given)

        return look_up

    variables |= {function: guarded(function) for function in ("lookup", "query", "q") if function not in variables}
    return variables


def _fetches_a_secret(plugin: str, terms: Iterable[Any]) -> bool:
    kind = plugin.rpartition(".")[2]
    if _PASSWORD_MANAGER.search(kind):
        return True
    if kind == "vars":
        return False
    # Of a path, only the file and its folder count, as in /run/secrets/db.
    texts = [str(term) for _, term in leaves("", list(terms))]
    return any(is_secret_name("/".join(text.split("/")[-2:])) or _is_vault(text) for text in texts)


def hide(text: str, secrets: Iterable[str]) -> str:
    """Pieces of a secret are hidden too, since a program's output gets cut, quoted and joined into one line."""
    pieces = {secret[at : at + _PIECE] for secret in secrets for at in range(max(1, len(secret) - _PIECE + 1))}
    hidden: set[int] = set()
    for piece in (piece for piece in pieces if piece in text):
        for match in re.finditer(f"(?={re.escape(piece)})", text):
            hidden.update(range(match.start(), match.start() + len(piece)))
    stretches = groupby(range(len(text)), hidden.__contains__)
    return "".join(MASK if secret else "".join(text[at] for at in places) for secret, places in stretches)


def hide_at(text: str, places: Collection[str]) -> str:
    """A YAML text with the mask at these dotted names. What a vault seals stays."""
    scalars = _scalars("", yaml.compose(text, Loader=yaml.SafeLoader))
    ends = {node.end_mark.index for name, node in scalars if name[1:] in places and not node.tag.startswith("!vault")}
    return _hide_scalars(text, lambda token: token.end_mark.index in ends)


def hide_in_yaml(text: str, secrets: Iterable[str]) -> str:
    """Hide each whole copy of a secret, as in a comment. A number is too likely to be there for another reason."""
    copies = sorted((secret for secret in secrets if not secret.isdecimal()), key=len, reverse=True)
    text = _hide_scalars(text, lambda token: token.value in copies)
    for secret in copies:
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return text


def _hide_scalars(text: str, is_hidden: Callable[[yaml.ScalarToken], bool]) -> str:
    for token in reversed(list(yaml.scan(text))):
        if isinstance(token, yaml.ScalarToken) and is_hidden(token):
            start, end = token.start_mark.index, token.end_mark.index
            # A block scalar takes the end of its last line with it.
            text = text[:start] + json.dumps(MASK) + "\n" * (text[end - 1] == "\n") + text[end:]
    return text


def _scalars(name: str, node: yaml.Node | None) -> Iterator[tuple[str, yaml.ScalarNode]]:
    if isinstance(node, yaml.ScalarNode):
        yield name, node
    elif isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            yield from _scalars(f"{name}.{index}", child)
    elif isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield from _scalars(name if key.value == "<<" else f"{name}.{key.value}", child)
