"""The experiment that `verify` runs: a stored run's own, with every factor held at the advice."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from factorbench.analysis.metric_kinds import Kind, kind_of
from factorbench.analysis.retest import Retest
from factorbench.analysis.study import Levels
from factorbench.analysis.verdict import Verdict
from factorbench.ansible_internals import is_sealed
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Factor
from factorbench.experiment.loading import Loaded
from factorbench.experiment.parsing import parse, study_of
from factorbench.experiment.public import COMMANDS
from factorbench.experiment.schema import Experiment
from factorbench.experiment.secrets import MASK
from factorbench.experiment.templates import Templates, is_template
from factorbench.experiment.wiring import Wiring
from factorbench.experiment.withheld import Place, Secrecy, at, holds_mask, reference, says_its_source, title
from factorbench.fields import as_tolerance
from factorbench.results.files import read_json
from factorbench.results.places import with_files_found
from factorbench.results.record import Record
from factorbench.run.production.stored import StoredRun

_OF_THE_SEARCH = {
    "factors",
    "design",
    "replicates",
    "max_rounds",
    "max_trials",
    "optimiser",
    "inherit",
    "soak",
    "reset",
}
_OF_A_FACTOR = {"low", "high", "levels", "min", "max", "step", "found", "condition", "knob", "hosts", "reboot"}
"""With `reset`, `reboot` and `power_cycle` gone, a sensor in production is never rebooted."""


def _as_control(levels: Levels, factor: Factor, entry: dict[str, Any]) -> dict[str, Any] | None:
    """None for a factor that the sensor lacked, or whose options all stay as the workload has them by itself."""
    if factor.name not in levels:
        return None
    if factor.is_as_found(levels[factor.name]):
        if factor.all_targets and all(target.option for target in factor.all_targets):
            return None
        if "targets" in entry:
            entry = entry | {"targets": [target for target in entry["targets"] if not target.get("option")]}
    return entry | {"value": levels[factor.name]}


class Verified(StoredRun):
    """The inventory and `-e` give only the wiring, and the secrets and templates that results do not keep."""

    def __init__(self, variables: Mapping[str, Any], loader: DataLoader, templar: Templar, scratch: Path) -> None:
        super().__init__(variables, loader, templar, "verify_folder")
        self._scratch = scratch
        self.source = str(self.folder.frozen_file)

    def option(self, name: str) -> Any:
        return self._value(f"verify_{name}", self._variables)

    @property
    def results_dir(self) -> Path:
        return self._place("verify_results_dir", "") if self.option("results_dir") else self._scratch

    def wiring(self) -> Wiring:
        """Each board of a pool must hold the verdict by itself."""
        return super().wiring().model_copy(update={"pool": None})

    def facts_of(self, sensor: str) -> Mapping[str, Any]:
        return read_json(self.folder.path / f"facts-{quote(sensor, safe='')}.json") or self.record.facts

    def warnings(self) -> list[str]:
        return []

    @cached_property
    def record(self) -> Record:
        return Record.read(self.folder)

    @cached_property
    def verdict(self) -> Verdict:
        record, place = self.record, str(self.option("condition") or 1)
        if record.verdict is None or record.experiment is None:
            raise FactorbenchError(f"{self.folder.path}: it has no verdict. Name results/EXPERIMENT/RUN/HOST.")
        if record.is_sweep:
            raise FactorbenchError(f"{self.folder.path}: a sweep advises nothing. Run it again, and use compare.")
        if not (place.isdecimal() and 1 <= int(place) <= len(record.verdicts)):
            raise FactorbenchError(f"condition {place}: this verdict has {len(record.verdicts)}. Count from 1.")
        verdict = record.verdicts[int(place) - 1]
        if verdict.score is None or verdict.outcome == "nothing_processed":
            raise FactorbenchError(f"{self.folder.path}: the run measured nothing, so there is no score to verify.")
        return verdict

    def retest(self, experiment: Experiment, sensor: str) -> Retest:
        """`experiment` is what `load` gave."""
        record, response = self.record, experiment.response.column
        rows = record.measured_at({**self.verdict.condition, **self.verdict.best})
        # Boards of a pool differ by offsets.
        if "sensor" in rows and rows["setup"][own := rows["sensor"] == sensor].nunique() > 1:
            rows = rows[own]
        if not (scores := tuple(record.by_setup(rows, response))):
            raise FactorbenchError(f"{self.folder.path}: its trials at the advice are gone. Put them back.")
        study = study_of(experiment)
        # A limit that the run could not keep is no part of its promise.
        kept = (limit for limit in study.limits if not limit.breach(list(record.by_setup(rows, limit.metric))))
        load = {Kind.DROPS: "sent", Kind.DROP_RATE: "offered_pps"}.get(kind_of(response), "")
        offered = record.means(rows).get(load, 0)
        retest = Retest(replace(study, limits=tuple(kept)), scores, len(record.trials), offered=offered)
        if (given := self.option("tolerance")) in (None, ""):
            return retest
        try:
            amount, share = as_tolerance(str(given))
        except ValueError as error:
            raise FactorbenchError(f"verify_tolerance: {error}") from None
        return replace(retest, tolerance=amount + share * abs(retest.score))

    def load(self, *arguments: Any, **options: Any) -> Loaded:
        loaded = super().load(*arguments, **options)
        # Trials from an earlier verification are never fresh, so none is resumed.
        return replace(loaded, identity=secrets.token_hex())

    def _experiment(
        self, values: Mapping[str, Any], variables: Mapping[str, Any], measured: Mapping[str, int]
    ) -> Experiment:
        return parse(values, self.source, self.path.parent, measured=measured)

    def _sections(self, templates: Templates) -> Mapping[str, Any]:
        return self._at_the_advice

    @cached_property
    def _at_the_advice(self) -> dict[str, Any]:
        levels, original = {**self.verdict.condition, **self.verdict.best}, self.record.experiment
        assert original
        stored = with_files_found(original.model_dump(exclude_unset=True), self.folder.path)
        stored = self._with_templates(stored, (), self.secrecy())
        entries = [
            *(c for i, c in enumerate(stored.get("controls", ())) if str(i) not in self.record.left_out_controls),
            *filter(None, map(partial(_as_control, levels), original.factors, stored.get("factors", ()))),
        ]
        named = original.named(levels) | {entry["name"]: entry["value"] for entry in entries if entry.get("name")}
        for target in (target for entry in entries for target in (entry, *entry.get("targets", ()))):
            if "template" in (config := target.get("config") or {}):
                config["levels"] = config.get("levels", {}) | named
        stored["workload"].pop("installed", None)  # A service is read anew.
        stored.get("recovery", {}).pop("power_cycle", None)
        dropped = _OF_THE_SEARCH | (set() if original.each_trial_is_a_search else {"rate_search", "rule_search"})
        return {key: value for key, value in stored.items() if key not in dropped} | {
            "experiment": f"{original.experiment[:90]}-verify",
            "controls": [{key: part for key, part in entry.items() if key not in _OF_A_FACTOR} for entry in entries],
        }

    def _with_templates(self, stored: Any, place: Place, secrecy: Secrecy) -> Any:
        """With a template again for each secret, and for each command that was stored as typed."""
        if isinstance(stored, dict):
            return {key: self._with_templates(part, (*place, key), secrecy) for key, part in stored.items()}
        if isinstance(stored, list):
            return [self._with_templates(part, (*place, index), secrecy) for index, part in enumerate(stored)]
        variables = secrecy.real.variables
        is_a_command = place in COMMANDS or place == ("meter", "on")
        typed = self._typed_command(variables, *map(str, place)) if is_a_command else at(variables, place)
        # As it ran, a command names the first sensor's address or plug.
        if is_a_command and self.host != self.folder.name and is_template(typed) and not holds_mask(typed):
            return typed
        if holds_mask(stored):
            return self._template_of_secret(stored, place, secrecy)
        if not (place in COMMANDS and re.search(r"\{[{%#]", stored or "")):
            return stored
        # The braces may also be what a template gave, or be marked !unsafe.
        with suppress(FactorbenchError):
            if stored == secrecy.real.render("", typed):
                return stored
        return trust_as_template(stored)

    def _template_of_secret(self, stored: str, place: Place, secrecy: Secrecy) -> str:
        try:
            # Version 0.1 stored only the mask, so the template is taken from the run's copy of the file.
            if not says_its_source(stored) and is_template(typed := at(self._file, place)) and not holds_mask(typed):
                return cast(str, typed)
            if stored == MASK and is_sealed(at(self._file, place)):
                return cast(str, trust_as_template(reference(place)))
            return secrecy.template_of(stored)
        except FactorbenchError as error:
            raise FactorbenchError(f"{self.source}: {title(place)}: {error}.") from None
