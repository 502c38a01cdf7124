"""The experiment's values that come from a secret: finding them, what results store instead, and filling them in again.

A value comes from a secret if it is another when the templates are filled in without the secrets. Results then store
`[secret] from TEMPLATE (check 1a2b3c)`. The check covers all that is no secret, so a value is filled in again only if
it differs from the measured one in its secrets alone.
"""

import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, cast

from ansible.template import trust_as_template

from factorbench.errors import FactorbenchError
from factorbench.experiment.secret_names import is_secret
from factorbench.experiment.secrets import MASK, without_secrets
from factorbench.experiment.templates import Templates, is_template

Place = tuple[str | int, ...]
"""The keys that lead to a value of the experiment."""

_STORED = re.compile(r"\[secret\] from (.*) \(check ([0-9a-f]{6})\)", re.DOTALL)
_STEP = re.compile(r"\[(\d+)\]|\['([^']+)'\]")
_REFERENCE = re.compile(rf"\{{\{{ (workload|traffic|controls|meter)((?:{_STEP.pattern})*) \}}\}}")
# Version 0.1 stored what a template made of the mask.
_ANY_MASK = re.compile(r"(?i)(\[|%5B)secret(\]|%5D)|W3NlY3JldF|tzZWNyZXRd|bc2VjcmV0X")


@dataclass(frozen=True)
class Withheld:
    value: Any
    masked: Any
    """What it is without the secrets."""
    stored: str

    @property
    def secret_texts(self) -> list[str]:
        """The stretches of the value that the secrets made, such as an encoded password in a URL."""
        texts = str(self.value), str(self.masked).replace(MASK, "\0")
        real, masked = (re.findall(r"[\w%]+|.", text, re.DOTALL) for text in texts)
        changes = difflib.SequenceMatcher(None, real, masked).get_opcodes()
        return ["".join(real[start:end]) for kind, start, end, _, _ in changes if kind != "equal"]


def holds_mask(text: object) -> bool:
    return isinstance(text, str) and bool(_ANY_MASK.search(text))


def says_its_source(stored: str) -> bool:
    return bool(_STORED.fullmatch(stored))


def at(values: Any, place: Place) -> Any:
    """None where there is nothing."""
    with suppress(LookupError, TypeError):
        return reduce(getitem, place, values)
    return None


def title(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")


def reference(place: Place) -> str:
    """A template for a value that was not typed as one, such as a `!vault` in the experiment itself."""
    return "{{ " + str(place[0]) + "".join(f"[{step!r}]" for step in place[1:]) + " }}"


@dataclass(frozen=True)
class Secrecy:
    """One host's templates, with the secrets and without."""

    real: Templates
    strict: bool = True
    """As for `secrets.sources`."""

    @cached_property
    def blind(self) -> Templates:
        return without_secrets(self.real, strict=self.strict)

    def masked(self, typed: Any) -> Any:
        """A template that cannot be filled in without its secrets, as when it decodes one, is the mask as a whole."""
        try:
            return self.blind.render("", typed)
        except FactorbenchError:
            if isinstance(typed, dict):
                return {key: self.masked(part) for key, part in typed.items()}
            return [self.masked(part) for part in typed] if isinstance(typed, list) else MASK

    def withheld(self, values: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[Place, Withheld]:
        """`values` are the experiment's, and `typed` the same untemplated, and with no secret typed into them."""
        masked = _with_named_secrets_masked({name: self.masked(typed[name]) for name in values})
        return {
            place: Withheld(at(values, place), at(masked, place), self._stored(place, at(typed, place), values, masked))
            for place in _differences((), values, masked)
        }

    def _stored(self, place: Place, typed: Any, values: Mapping[str, Any], masked: Mapping[str, Any]) -> str:
        # A template may be shown if it gives nothing away when it is filled in without the secrets.
        template = typed if is_template(typed) and self.masked(typed) == at(masked, place) else reference(place)
        with suppress(FactorbenchError):
            if self.real.render("", trust_as_template(template)) == at(values, place):
                return f"{MASK} from {template} (check {self._check(template)})"
        return MASK

    def _check(self, template: str) -> str:
        masked = self.masked(trust_as_template(template))
        if match := _REFERENCE.fullmatch(template):
            # It must still lead to the same control, should the file have been rearranged.
            section, steps = match[1], [int(index) if index else key for index, key in _STEP.findall(match[2])]
            whole = _with_named_secrets_masked({section: self.masked(self.blind.variables.get(section))})
            masked = at(whole, (section, *steps[:-1]))
        return hashlib.sha256(json.dumps(masked, sort_keys=True).encode()).hexdigest()[:6]

    def template_of(self, stored: str) -> str:
        """What gives a stored value again. Raises FactorbenchError, with the cause, if nothing does."""
        if not (match := _STORED.fullmatch(stored)):
            raise FactorbenchError("it holds a secret, and the results do not say which")
        template, check = match[1], match[2]
        try:
            missing = holds_mask(self.real.render("", trust_as_template(template)))
            cause = "its secret is not known here"
        except FactorbenchError as error:
            missing, cause = True, str(error).partition(": : ")[2].rstrip(".")
        if not missing and self._check(template) != check:
            missing, cause = True, "it would not be what was measured. Give the variables and the -e of the run"
        if missing:
            raise FactorbenchError(f"{template} cannot be filled in: {cause}")
        return cast(str, trust_as_template(template))

    def filled(self, stored: Any) -> Any:
        """Stored values, with each secret in its place again."""
        if isinstance(stored, dict):
            return {key: self.filled(part) for key, part in stored.items()}
        if isinstance(stored, list | tuple):
            return [self.filled(part) for part in stored]
        return self.real.render("", self.template_of(stored)) if holds_mask(stored) else stored


def _with_named_secrets_masked(values: Mapping[str, Any]) -> dict[str, Any]:
    """The index's password, and the value of a control whose name or config key is like a secret's."""
    masked = dict(json.loads(json.dumps(values)))
    if at(masked, ("workload", "pipeline", "password")) is not None:
        masked["workload"]["pipeline"]["password"] = MASK
    for control in masked["controls"] if isinstance(masked.get("controls"), list) else ():
        names = (at(control, place) for place in (("name",), ("config", "key"), ("option",)))
        value = at(control, ("value",))
        if not holds_mask(value) and any(name and is_secret(str(name), value) for name in names):
            control["value"] = MASK
    return masked


def _differences(place: Place, real: Any, masked: Any) -> Iterator[Place]:
    if real == masked:
        return
    if isinstance(real, dict) and isinstance(masked, dict) and real.keys() == masked.keys():
        for key in real:
            yield from _differences((*place, key), real[key], masked[key])
    elif isinstance(real, list) and isinstance(masked, list) and len(real) == len(masked):
        for index, parts in enumerate(zip(real, masked, strict=True)):
            yield from _differences((*place, index), *parts)
    else:
        yield place
