"""Read the experiment file for one sensor, with Ansible's templates, inventory and `-e`."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from factorbench.analysis.study import as_text
from factorbench.ansible_internals import allow_unmatched_host_patterns, load_extra_vars
from factorbench.errors import FactorbenchError
from factorbench.experiment import source
from factorbench.experiment.baselines import Found, with_baselines
from factorbench.experiment.checks import doubts
from factorbench.experiment.factors import Control
from factorbench.experiment.inheritance import Earlier, FindEarlier, with_inherited_controls, with_inherited_rate
from factorbench.experiment.knobs import UNMEASURED
from factorbench.experiment.mistakes import refusal
from factorbench.experiment.parsing import parse, parse_wiring
from factorbench.experiment.public import COMMANDS, can_be_withheld, misplaced, replaced, reveals_nothing
from factorbench.experiment.schema import Experiment, Response
from factorbench.experiment.secrets import SHORTEST, hide, hide_at, leaves, sources
from factorbench.experiment.templates import Templates, is_template
from factorbench.experiment.wiring import Wiring
from factorbench.experiment.withheld import Place, Secrecy, Withheld, at, holds_mask
from factorbench.fields import STORED, Section, as_quantity, is_number
from factorbench.traffic import TRAFFIC
from factorbench.workloads import WORKLOADS

_OWN_VARIABLES = ("vars_file", "results_dir", "extend_trials")


@dataclass(frozen=True)
class Loaded:
    experiment: Experiment
    public: Mapping[str, Any]
    """The experiment as it may be written to results: no secret, and as typed a command that might hold one."""
    identity: str
    """Changes with anything that would make new trials differ from old ones."""
    absent: tuple[str, ...]
    """The host patterns of factors and controls that this sensor does not match."""
    left_out: Mapping[str, str]
    """By name, why a factor with no `low` has nothing to compare on this sensor."""


class Definition:
    """The experiment file laid over one host's variables, and `-e` laid over both."""

    def __init__(
        self,
        variables: Mapping[str, Any],
        loader: DataLoader,
        templar: Templar,
        find_earlier: FindEarlier,
    ) -> None:
        self._find_earlier = find_earlier
        self._host_variables, self._loader, self._templar = variables, loader, templar
        self._overrides = load_extra_vars(loader)
        self._file: dict[str, Any] = {}
        self._as_typed: dict[str, Any] = {}
        self.host = str(variables["inventory_hostname"])
        self.path = self._place("vars_file", "vars.yml")
        self.source = self.path.name
        self._text = ""
        self._doubts: list[str] = []

    def _place(self, variable: str, default: str) -> Path:
        given = self._value(variable, self._variables)
        # For a host given as `-i name,` Ansible's inventory_dir is the text "None".
        folder = Path(self._host_variables.get("inventory_dir") or ".")
        beside_inventory = (folder if folder.is_absolute() else Path()) / default
        return (Path(str(given)).expanduser() if given else beside_inventory).absolute()

    @property
    def results_dir(self) -> Path:
        return self._place("results_dir", "results")

    @property
    def extend_trials(self) -> int | None:
        given = self._value("extend_trials", self._variables)
        if given is not None and not re.fullmatch(r"0*[1-9][0-9]{0,17}", str(given)):
            raise FactorbenchError(f"extend_trials: {given!r:.40} is no count. Give the number of trials to add.")
        return None if given is None else int(given)

    @property
    def _variables(self) -> dict[str, Any]:
        return {**self._host_variables, **UNMEASURED, **self._file, **self._overrides}

    def read(self) -> None:
        if dotted := [name for name in self._overrides if "." in name]:
            raise FactorbenchError(
                f"-e {dotted[0]}: Ansible ignores dotted names. Replace the whole top-level key, as JSON, or put "
                "{{ a_variable }} in the experiment file and set that."
            )
        try:
            if self.path.stat().st_size > source.MAX_BYTES:
                raise FactorbenchError(f"{self.path}: larger than 1 MiB, the limit for an experiment file.")
            self._text = self.path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise FactorbenchError(
                f"{self.path}: {error.strerror}. Name the experiment file: as VARS_FILE for factorbench, "
                "with -e vars_file= for ansible-playbook."
            ) from None
        except UnicodeDecodeError:
            raise FactorbenchError(f"{self.path}: not UTF-8 text. Save it as UTF-8.") from None
        if self._text.startswith("$ANSIBLE_VAULT"):
            raise FactorbenchError(
                f"{self.source}: the whole file is encrypted, and a run keeps a copy of it with the results. "
                "Decrypt it, and seal only its secrets with `ansible-vault encrypt_string`."
            )
        root = source.outline(self._text, self.source)
        try:
            values = self._loader.load_from_file(str(self.path), cache="none", trusted_as_template=True)
        except AnsibleError as error:
            raise FactorbenchError(f"{self.source}: {error}") from None
        self._file = source.with_levels_as_typed(dict(values), root, self.source)
        self._as_typed = source.variables_as_typed(self._file, root)
        if dotted := [name for name in map(str, self._file) if "." in name]:
            raise FactorbenchError(f"{self.source}: '{dotted[0]}': Ansible ignores dotted names. Nest the keys.")
        if misspelt := [f"{self.source}: {mistake}" for mistake in self._near_misses(self._file)]:
            raise FactorbenchError("\n".join(misspelt))

    def template_words(self) -> set[str]:
        """The words inside the templates of the file and of `-e`."""
        templates = " ".join(re.findall(r"\{[{%].*?[%}]\}", f"{self._text} {self._overrides}", re.DOTALL))
        return set(re.findall(r"\w+", templates))

    def _unused(self, names: Mapping[str, Any]) -> list[str]:
        known = {*Experiment.model_fields, *Wiring.model_fields, *_OWN_VARIABLES}
        used = self.template_words() | source.anchored_keys(self._text) | set(re.findall(r"\bper: *(\w+)", self._text))
        return [str(name) for name in names if name not in known | used and not str(name).startswith("ansible_")]

    def _near_misses(self, names: Mapping[str, Any]) -> Iterator[str]:
        known = [*Experiment.model_fields, *Wiring.model_fields, *_OWN_VARIABLES]
        for name in self._unused(names):
            for near in difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.75):
                yield f"unknown key '{name}'. Did you mean '{near}'?"

    def warnings(self) -> list[str]:
        sections: list[type[Section]] = [Response, *WORKLOADS.survey()[0].values(), *TRAFFIC.survey()[0].values()]
        nested_keys = {key for section in sections for key in section.model_fields}
        shadowing = [name for name in self._file if name in self._host_variables and name not in self._overrides]
        return [
            *(f"-e: {mistake}" for mistake in self._near_misses(self._overrides)),
            *(f"-e: '{name}' changes nothing: it is not a top-level key, and no template in the file uses it."
              for name in self._unused(self._overrides) if name in nested_keys),
            *(f"{self.source}: '{name}' is no key of an experiment, and no template in the file uses it."
              for name in self._unused(self._file)),
            *(f"{self.source}: '{name}' hides the inventory's value." for name in shadowing),
            *(f"{self.source}: {doubt}" for doubt in self._doubts),
        ]  # fmt: skip

    def _templates(self, variables: Mapping[str, Any]) -> Templates:
        as_typed = {name: value for name, value in self._as_typed.items() if name not in self._overrides}
        return Templates(self._templar, self.host, variables, as_typed)

    def _value(self, name: str, variables: Mapping[str, Any]) -> Any:
        return self._templates(variables).value(name)

    def secrecy(self, measured: Mapping[str, int] = UNMEASURED) -> Secrecy:
        return Secrecy(self._templates(self._variables | dict(measured)))

    def wiring(self) -> Wiring:
        values = {name: self._value(name, self._variables) for name in Wiring.model_fields}
        wiring = parse_wiring({name: value for name, value in values.items() if value is not None}, self.host)
        for role, host in (("generator", wiring.generator), ("router", wiring.router)):
            if host is not None and host not in self._host_variables["hostvars"]:
                raise FactorbenchError(
                    f"{self.host}: {role}: the inventory has no host '{host}'. Add it, outside the group sensors."
                )
        return wiring

    def secrets(self) -> dict[str, str]:
        """The texts to hide in what programs print, by the dotted name that they come from."""
        secrecy, found = self.secrecy(), {}
        for name, typed in sources(secrecy.real.variables, secrecy.real, strict=False).items():
            with suppress(FactorbenchError):
                found[name] = as_text(secrecy.real.render(name, typed))
        values: dict[str, Any] = {}
        with suppress(FactorbenchError):
            values = self._values(secrecy.real)
            withheld = self._withheld(secrecy, values)
            used = [place for place in withheld if place in COMMANDS or place[0] in ("controls", "workload")]
            computed = [text for place in used for text in withheld[place].secret_texts]
            inherited = self._inherited_secrets(secrecy, values)
            found |= {f".{number}": text for number, text in enumerate([*computed, *inherited])}
        # The results state the levels anyway, and a mask in the place of one would tell the secret.
        levels = {as_text(level) for _, level in leaves("", values.get("factors"))}
        return {name: text for name, text in found.items() if len(text) >= SHORTEST and text not in levels}

    @property
    def text(self) -> str:
        """The file as results may keep it."""
        secrecy = self.secrecy()
        places = {name for name, typed in sources(self._file, secrecy.real).items() if not is_template(typed)}
        for place in self._withheld(secrecy, self._values(secrecy.real)):
            if not is_template(at(self._file, place)):
                places.add(".".join(map(str, place)))
        return hide_at(self._text, places) if self._text else ""

    def user_variables(self) -> dict[str, Any]:
        """The file's own variables, for the user's task files."""
        own = [name for name in self._file if name not in Experiment.model_fields]
        return {name: self._value(name, self._variables) for name in own}

    def _sections(self, templates: Templates) -> Mapping[str, Any]:
        """The experiment's keys, untemplated."""
        return templates.variables

    def _values(self, templates: Templates) -> dict[str, Any]:
        sections = self._sections(templates)
        values = {name: templates.render(name, sections.get(name)) for name in Experiment.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def _withheld(self, secrecy: Secrecy, values: Mapping[str, Any]) -> dict[Place, Withheld]:
        withheld = secrecy.withheld(values, self._sections(secrecy.blind))
        # A meter may be given as its command alone.
        return {("meter", "run") if place == ("meter",) else place: each for place, each in withheld.items()}

    def _inherited_secrets(self, secrecy: Secrecy, values: Mapping[str, Any]) -> Iterator[str]:
        for control in self._earlier(str(values["inherit"])).experiment.controls if values.get("inherit") else ():
            with suppress(FactorbenchError):
                yield from [str(secrecy.filled(control.value))] if holds_mask(control.value) else []

    def _experiment(
        self, values: Mapping[str, Any], variables: Mapping[str, Any], measured: Mapping[str, int]
    ) -> Experiment:
        given = dict(values)
        if isinstance(response := given.get("response"), dict):
            given["response"] = self._with_divisor(response, variables)
        earlier = self._earlier(str(given["inherit"])) if given.get("inherit") else None
        values = dict(with_inherited_rate(given, earlier, self.host, self.source))
        experiment = parse(values, self.source, self.path.parent, measured=measured)
        if experiment.meter and experiment.meter.on not in self._host_variables["hostvars"]:
            raise FactorbenchError(f"{self.source}: meter.on: the inventory has no host '{experiment.meter.on}'.")
        return with_inherited_controls(experiment, earlier) if earlier else experiment

    def _with_divisor(self, response: dict[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        name = str(response.get("per"))
        if name not in variables or response.get("per_value") is not None:
            return response
        value = as_quantity(self._value(name, variables))
        if not (is_number(value) and value > 0):
            raise FactorbenchError(
                f"{self.source}: response.per: {name} of {self.host} is {value!r:.40}. Give a number above 0, no unit."
            )
        return response | {"per_value": value}

    def _earlier(self, name: str) -> Earlier:
        if earlier := self._find_earlier(self.results_dir / name, self.host):
            return earlier
        raise FactorbenchError(
            f"{self.source}: inherit: {self.results_dir} holds no verdict of '{name}' for {self.host}. "
            "Run that experiment first, or remove 'inherit'."
        )

    def load(self, measured: Mapping[str, int] = UNMEASURED, found: Found | None = None) -> Loaded:
        secrecy = self.secrecy(measured)
        variables, values = secrecy.real.variables, self._values(secrecy.real)
        withheld = self._withheld(secrecy, values)
        try:
            experiment, left_out = with_baselines(self._experiment(values, variables, measured), found or {}, measured)
        except FactorbenchError as error:
            texts = (text for each in withheld.values() for text in each.secret_texts if len(text) >= SHORTEST)
            raise FactorbenchError(hide(str(error), texts)) from None
        if stated := [place for place, each in withheld.items() if not can_be_withheld(experiment, place, each)]:
            # There, a number from an encrypted file is a plain setting, such as a level or a rate.
            secret = self._withheld(Secrecy(secrecy.real, strict=False), values)
            withheld = {place: each for place, each in withheld.items() if place in secret or place not in stated}
        if mistakes := list(misplaced(experiment, withheld)):
            raise refusal(self.source, mistakes)
        self._doubts = list(doubts(experiment))
        shape = replaced(_what_shapes_trials(experiment), {place: each.masked for place, each in withheld.items()})
        if experiment.meter and self._variables.get("pool"):
            # Each board has a plug of its own.
            shape["meter"] = True
        identity = hashlib.sha256(json.dumps(shape, sort_keys=True).encode()).hexdigest()
        public = self._public(experiment, withheld, variables)
        patterns = {change.hosts for change in experiment.changes if change.hosts}
        absent = tuple(sorted(pattern for pattern in patterns if not self._matches(pattern)))
        return Loaded(self._with_inherited_secrets(experiment, secrecy), public, identity, absent, left_out)

    def _public(
        self, experiment: Experiment, withheld: Mapping[Place, Withheld], variables: Mapping[str, Any]
    ) -> dict[str, Any]:
        stored: dict[Place, str] = {place: each.stored for place, each in withheld.items()}
        known = (self._file.keys() - self._overrides.keys()) | {"inventory_hostname", *Wiring.model_fields}
        for place in COMMANDS:
            typed = self._typed_command(variables, *place)
            if is_template(typed) and (place in withheld or not reveals_nothing(typed, variables, known)):
                stored[place] = str.__str__(typed)
        return replaced(experiment.model_dump(mode="json", exclude_unset=True), stored)

    def _with_inherited_secrets(self, experiment: Experiment, secrecy: Secrecy) -> Experiment:
        controls = []
        for control in experiment.controls:
            stored = control.model_dump(mode="json", exclude_unset=True)
            try:
                filled = secrecy.filled(stored) if experiment.inherit else stored
            except FactorbenchError as error:
                raise FactorbenchError(
                    f"{self.source}: inherit: '{control.label}': {error}. Or set that control in this file."
                ) from None
            controls.append(control if filled == stored else Control.model_validate(filled, context=STORED))
        return experiment.model_copy(update={"controls": tuple(controls)})

    def _typed_command(self, variables: Mapping[str, Any], section: str, key: str) -> Any:
        """A meter may be given as its command alone."""
        typed = variables.get(section)
        if isinstance(typed, Mapping):
            return typed.get(key)
        is_alone = (section, key) == ("meter", "run") and isinstance(self._value(section, variables), str)
        return typed if is_alone else None

    def _matches(self, pattern: str) -> bool:
        # An example may name a group of boards that this inventory does not have.
        allow_unmatched_host_patterns()
        hosts = self._templar.copy_with_new_env(available_variables={**self._host_variables, "pattern": pattern})
        return self.host in hosts.evaluate_expression(trust_as_template("query('inventory_hostnames', pattern)"))


def _what_shapes_trials(experiment: Experiment) -> dict[str, Any]:
    shape = experiment.model_dump(mode="json", exclude_defaults=True, exclude={"recovery"})
    parameters = (target.parameter for change in experiment.changes for target in change.all_targets)
    if templates := [parameter.template for parameter in parameters if parameter and parameter.template]:
        shape["templates"] = [hashlib.sha256(template.read_bytes()).hexdigest() for template in templates]
    return shape | {"types": [experiment.workload.type, experiment.traffic.type]}
