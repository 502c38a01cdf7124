"""Which variables are secret, and keeping their values out of a text."""

import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from factorbench.ansible_internals import file_of, is_sealed, is_vault_file

MASK = "[secret]"
SHORTEST = 4
"""Hiding a shorter text would garble every message."""

_PIECE = 8
_SECRET_NAME = re.compile(
    r"(?i)(^|[_.-])(pass|passwd|password|passphrase|psk|secrets?|tokens?|credentials?|vault|(api|access|private)_?key)"
    r"($|[_.-])(?!(.*_)?(file|path)$)"
)
# Elsewhere a number is a count, as in `token_limit`.
_NUMERIC_SECRET_NAME = re.compile(r"(?i)(^ansible_.*pass|passwd|password)$")


@functools.cache
def _is_vault(file: str | None) -> bool:
    return file is not None and Path(file).is_file() and is_vault_file(Path(file))


def _is_secret(name: str, value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, int) and bool(_NUMERIC_SECRET_NAME.search(name))
    return bool(_SECRET_NAME.search(name) or _is_vault(file_of(value)))


def secret_parts(name: str, value: Any, *, only_tagged: bool) -> Iterator[tuple[str, Any]]:
    """The secrets in an untemplated variable, by dotted name. With `only_tagged`, just `!vault` and the index's."""
    if isinstance(value, Mapping | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from secret_parts(f"{name}.{key}", part, only_tagged=only_tagged)
    elif is_sealed(value) or ((not only_tagged or name.endswith(".pipeline.password")) and _is_secret(name, value)):
        yield name, value


def masked(name: str, value: Any, secrets: Mapping[str, str]) -> Any:
    """The variable with the mask in place of the parts that `secrets` names."""
    if isinstance(value, Mapping):
        return {key: masked(f"{name}.{key}", part, secrets) for key, part in value.items()}
    if isinstance(value, list):
        return [masked(f"{name}.{index}", part, secrets) for index, part in enumerate(value)]
    return MASK if name in secrets else value


def reveals_nothing(template: str, variables: Mapping[str, Any], known: Set[str], secret: Set[str]) -> bool:
    """Whether it is made only of numbers, switches and the `known` variables, which the results hold anyway."""
    words = set(re.findall(r"\w+", " ".join(re.findall(r"\{[{%].*?[%}]\}", template, re.DOTALL))))
    return not words & (secret | {"lookup", "query", "q", "vars", "hostvars"}) and all(
        re.fullmatch(r"(?i)[-+]?[\d.]{1,9}|true|false|yes|no|none", text := str(variables[word]))
        or (word in known and reveals_nothing(text, variables, known - {word}, secret))
        for word in words & variables.keys()
    )


def hide(text: str, secrets: Iterable[str]) -> str:
    """Pieces of a secret are hidden too, since a program's output gets cut, quoted and joined into one line."""
    pieces = {secret[at : at + _PIECE] for secret in secrets for at in range(max(1, len(secret) - _PIECE + 1))}
    hidden: set[int] = set()
    for piece in (piece for piece in pieces if piece in text):
        for match in re.finditer(f"(?={re.escape(piece)})", text):
            hidden.update(range(match.start(), match.start() + len(piece)))
    stretches = groupby(range(len(text)), hidden.__contains__)
    return "".join(MASK if secret else "".join(text[at] for at in places) for secret, places in stretches)


def hide_in_yaml(text: str, secrets: Collection[str]) -> str:
    """`hide`, also where the file spells a secret with escapes, or over several lines."""
    tokens = yaml.scan(text) if secrets else ()
    for token in reversed([token for token in tokens if isinstance(token, yaml.ScalarToken)]):
        start, end = token.start_mark.index, token.end_mark.index
        if any(secret in token.value and secret not in text[start:end] for secret in secrets):
            # A block scalar takes the end of its last line with it.
            text = text[:start] + json.dumps(hide(token.value, secrets)) + "\n" * (text[end - 1] == "\n") + text[end:]
    return hide(text, secrets)
