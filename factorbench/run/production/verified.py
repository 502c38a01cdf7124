"""The experiment that `verify` runs: a stored run's own, with every factor held at the advice."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from factorbench.analysis.retest import Retest
from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError
from factorbench.experiment.loading import COMMANDS, Definition, Loaded
from factorbench.experiment.parsing import parse, study_of
from factorbench.experiment.schema import Experiment
from factorbench.experiment.secrets import MASK
from factorbench.experiment.wiring import Wiring
from factorbench.fields import as_tolerance
from factorbench.results.inheritance import newest_result
from factorbench.results.record import Record
from factorbench.results.store import HostFolder, RunFolder, read_json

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
_OF_A_FACTOR = {"low", "high", "levels", "min", "max", "condition", "knob", "hosts", "reboot"}
"""With `reset`, `reboot` and `power_cycle` gone, a sensor in production is never rebooted."""


class Verified(Definition):
    """The inventory and `-e` give only the wiring, and the secrets and templates that results do not keep."""

    def __init__(self, variables: Mapping[str, Any], loader: DataLoader, templar: Templar, scratch: Path) -> None:
        super().__init__(variables, loader, templar, newest_result)
        self._scratch = scratch
        self.folder = HostFolder(self._place("verify_folder", "").resolve())
        self._frozen = read_json(self.folder.frozen_file)
        self.path, self.source = Path(self._frozen.get("folder", ""), "vars.yml"), str(self.folder.frozen_file)

    def option(self, name: str) -> Any:
        return self._value(f"verify_{name}", self._variables)

    @property
    def results_dir(self) -> Path:
        return self._place("verify_results_dir", "") if self.option("results_dir") else self._scratch

    def read(self) -> None:
        self.text = str(read_json(RunFolder(self.folder.path.parent).frozen_file).get("definition", ""))
        with suppress(AnsibleError, TypeError, ValueError):
            variables = dict(self._loader.load(trust_as_template(self.text)))
            # YAML takes a bare mask for a list.
            self._file = {name: value for name, value in variables.items() if value not in (MASK, [MASK[1:-1]])}
        self._file.setdefault("workload", {})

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
        if not (reference := tuple(record.by_setup(rows, response))):
            raise FactorbenchError(f"{self.folder.path}: its trials at the advice are gone. Put them back.")
        study = study_of(experiment)
        # A limit that the run could not keep is no part of its promise.
        kept = (limit for limit in study.limits if not limit.breach(list(record.by_setup(rows, limit.metric))))
        load = record.means(rows).get("offered_pps" if response.endswith("_per_s") else "sent", 0)
        offered = load if study.bound == 0 and "drops" in response else 0
        retest = Retest(replace(study, limits=tuple(kept)), reference, len(record.trials), offered=offered)
        if (given := self.option("tolerance")) in (None, ""):
            return retest
        try:
            amount, share = as_tolerance(str(given))
        except ValueError as error:
            raise FactorbenchError(f"verify_tolerance: {error}") from None
        return replace(retest, tolerance=amount + share * abs(retest.score))

    def load(self, *arguments: Any, **options: Any) -> Loaded:
        loaded = super().load(*arguments, **options)
        if MASK in loaded.experiment.model_dump_json():
            raise FactorbenchError(f"{self.source}: it uses a secret that is not known here. Give the run's own -e.")
        # Trials from an earlier verification are never fresh, so none is resumed.
        return replace(loaded, identity=secrets.token_hex())

    def _experiment(self, variables: Mapping[str, Any], measured: Mapping[str, int]) -> Experiment:
        levels, original = {**self.verdict.condition, **self.verdict.best}, self.record.experiment
        assert original
        stored = {key: self._filled(value, (key,), variables) for key, value in self._frozen["experiment"].items()}
        entries = [
            *(c for i, c in enumerate(stored.get("controls", ())) if str(i) not in self.record.left_out_controls),
            *(f | {"value": levels[f["name"]]} for f in stored.get("factors", ()) if f["name"] in levels),
        ]
        for target in (target for entry in entries for target in (entry, *entry.get("targets", ()))):
            if "template" in (config := target.get("config") or {}):
                config["levels"] = config.get("levels", {}) | original.named(levels)
        stored.get("recovery", {}).pop("power_cycle", None)
        dropped = _OF_THE_SEARCH | (set() if original.each_trial_is_a_search else {"rate_search", "rule_search"})
        values = {key: value for key, value in stored.items() if key not in dropped} | {
            "experiment": f"{original.experiment[:90]}-verify",
            "controls": [{key: part for key, part in entry.items() if key not in _OF_A_FACTOR} for entry in entries],
        }
        return parse(values, self.source, self.path.parent, measured=measured)

    def _filled(self, stored: Any, path: tuple[Any, ...], variables: Mapping[str, Any]) -> Any:
        """With each secret, and each command that was stored as typed, made again from what the user typed."""
        if isinstance(stored, dict):
            return {key: self._filled(part, (*path, key), variables) for key, part in stored.items()}
        if isinstance(stored, list):
            return [self._filled(part, (*path, index), variables) for index, part in enumerate(stored)]
        # As it ran, a command names the first sensor's address or plug.
        if self.host != self.folder.name and (path in COMMANDS or path == ("meter", "on")):
            own = self._typed_command(variables, *path)
            if isinstance(own, str) and "{{" in own and MASK not in own:
                return self._value(path[0], {**variables, path[0]: own})
        if not (isinstance(stored, str) and (MASK in stored or (path in COMMANDS and re.search(r"\{[{%#]", stored)))):
            return stored

        def made_from(typed: Any) -> Any:
            return self._value(path[0], {**variables, path[0]: typed})

        with suppress(LookupError, TypeError):
            typed: Any = reduce(getitem, path, variables)
            # The braces may also be what a template gave, or be marked !unsafe.
            if MASK in stored or stored in (typed, made_from(typed)):
                return made_from(typed)
        return made_from(trust_as_template(stored))
