"""A stored run's variables and settings, made whole again for `apply` and `verify`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template
from pydantic import ValidationError

from factorbench.ansible_internals import is_sealed
from factorbench.errors import FactorbenchError
from factorbench.experiment import source
from factorbench.experiment.factors import Control
from factorbench.experiment.knobs import UNMEASURED
from factorbench.experiment.loading import Definition
from factorbench.experiment.secrets import MASK, leaves
from factorbench.experiment.withheld import Secrecy, holds_mask
from factorbench.fields import STORED
from factorbench.results.files import read_json
from factorbench.results.inheritance import newest_result
from factorbench.results.places import experiment_file, with_files_found
from factorbench.results.store import HostFolder, RunFolder


class StoredRun(Definition):
    """The run's copy of the experiment file. Its secrets may have been renewed since, and come from today's file."""

    def __init__(self, variables: Mapping[str, Any], loader: DataLoader, templar: Templar, named_by: str) -> None:
        """`named_by` is the variable that holds the sensor's folder."""
        super().__init__(variables, loader, templar, newest_result)
        self.folder = HostFolder(self._place(named_by, "").resolve())
        self._frozen = read_json(self.folder.frozen_file)
        self.path = experiment_file(self.folder.path)

    def read(self) -> None:
        with suppress(FactorbenchError):
            super().read()
        self._text = str(read_json(RunFolder(self.folder.path.parent).frozen_file).get("definition", ""))
        with suppress(AnsibleError, FactorbenchError, TypeError, ValueError):
            root = source.outline(self._text, self.source)
            stored = source.with_levels_as_typed(dict(self._loader.load(trust_as_template(self._text))), root, "")
            kept = {name: value for name, value in stored.items() if self._keeps(name, value)}
            self._file |= kept
            self._as_typed |= source.variables_as_typed(kept, root)

    def _keeps(self, name: str, stored: Any) -> bool:
        parts = [part for _, part in leaves(name, stored)]
        if name in self._file and any(is_sealed(part) or holds_mask(part) for part in parts):
            return False
        # A mask would hide the inventory's value. YAML takes a bare one for a list.
        return any(map(is_sealed, parts)) or stored not in (MASK, [MASK[1:-1]])

    @property
    def text(self) -> str:
        return self._text

    def secrecy(self, measured: Mapping[str, int] = UNMEASURED) -> Secrecy:
        return super().secrecy(self._frozen.get("measured") or measured)


def restored_settings(entries: Any, definition: Definition, lines: list[str]) -> tuple[Any, list[int]]:
    """`factorbench_settings` with their secrets filled in and their files found, and which of them hold a secret.

    One whose secret is not known keeps its mask.
    """
    if not isinstance(entries, list):
        return entries, []
    restored, secret = [], []
    for index, entry in enumerate(entries):
        if any(holds_mask(part) for _, part in leaves("", entry)):
            secret.append(index)
            try:
                entry = definition.secrecy().filled(entry)
            except FactorbenchError as error:
                lines.append(f"{definition.host}  factorbench_settings[{index}]: {error}.")
        if isinstance(definition, StoredRun):
            # parse_controls names what is wrong with it.
            with suppress(ValidationError):
                control = Control.model_validate(entry, context=STORED)
                entry = with_files_found(control.model_dump(exclude_unset=True), definition.folder.path)
        restored.append(entry)
    return restored, secret
