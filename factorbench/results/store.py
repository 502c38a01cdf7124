"""A run's folder and the files in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from factorbench.analysis.recorded import trials_of
from factorbench.analysis.study import Extension, Study, Trial
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import Experiment
from factorbench.fields import stored
from factorbench.results.files import read_json
from factorbench.results.sightings import SeenFolder
from factorbench.results.table import Table

FORMAT_VERSION = 1


@dataclass(frozen=True)
class HostFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def sensors(self) -> list[str]:
        """The hosts that these results are about: a pool's, or the one that the folder is named after."""
        return list(read_json(self.frozen_file).get("sensors") or [self.name])

    @property
    def trials_table(self) -> Table:
        return Table(self.path / "trials.csv", numbered_by="trial")

    @property
    def search_table(self) -> Table:
        """Every trial of every rate search."""
        return Table(self.path / "search.csv")

    @property
    def boots_table(self) -> Table:
        """A row per reboot: the set-up, the new boot id, and each setting as the sensor came up with it."""
        return Table(self.path / "boots.csv")

    @property
    def soak_table(self) -> Table:
        """A row per slice of the soak: `t_s`, the slice's end, and what was measured in it."""
        return Table(self.path / "soak.csv")

    @property
    def tables(self) -> tuple[Table, ...]:
        return self.trials_table, self.search_table, self.boots_table, self.soak_table

    @property
    def seen(self) -> SeenFolder:
        return SeenFolder(self.path / "seen")

    @property
    def verdict_file(self) -> Path:
        """`Verdict.to_json()`, with `virtual`, `rates` and `sustained`."""
        return self.path / "verdict.json"

    @property
    def facts_file(self) -> Path:
        return self.path / "facts.json"

    @property
    def frozen_file(self) -> Path:
        """`identity`, the `experiment` with this sensor's values, its file's `folder`, `measured` and `left_out`."""
        return self.path / "experiment.json"

    @property
    def status_file(self) -> Path:
        """`finished`; `set_aside`, the reason or null; `notes`, what no other file shows; `pauses`; `extensions`."""
        return self.path / "status.json"

    def samples_file(self, trial: int) -> Path:
        return self.path / "samples" / f"{trial:05d}.csv"

    def experiment(self) -> Experiment | None:
        """None for a sensor that was never reached."""
        frozen = read_json(self.frozen_file)
        context = stored(frozen.get("folder", ""))
        return Experiment.model_validate(frozen["experiment"], context=context) if "experiment" in frozen else None

    def extensions(self) -> tuple[Extension, ...]:
        return tuple(Extension(**entry) for entry in read_json(self.status_file).get("extensions", ()))

    def completed(self, study: Study) -> Study:
        """With what the run has added to its experiment."""
        return replace(study, extensions=self.extensions(), boards=read_json(self.frozen_file).get("boards", 1))

    def trials(self, experiment: Experiment, rows: Sequence[Mapping[str, str]] | None = None) -> list[Trial]:
        """`rows` are those of `trials_table`, where the caller has read them already."""
        table, factors = self.trials_table, (factor.name for factor in experiment.factors)
        return trials_of(table.rows() if rows is None else rows, experiment.response.column, factors, table.path)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def frozen_file(self) -> Path:
        """`format_version`, `factorbench`, `experiment` (its name), `started` and the `definition`."""
        return self.path / "experiment.json"

    def frozen(self) -> dict[str, Any]:
        frozen = read_json(self.frozen_file)
        if "format_version" not in frozen:
            raise FactorbenchError(f"{self.path}: not a run's folder. Name one like results/<experiment>/<run>.")
        if frozen["format_version"] > FORMAT_VERSION:
            raise FactorbenchError(f"{self.path}: written by a newer factorbench. Upgrade to read it.")
        return frozen

    def host(self, name: str) -> HostFolder:
        return HostFolder(self.path / name.replace("/", "_").lstrip("."))

    def hosts(self) -> list[HostFolder]:
        """With pi2 before pi10."""
        hosts = (HostFolder(file.parent) for file in self.path.glob("*/experiment.json"))
        return sorted(hosts, key=lambda host: re.sub(r"\d+", lambda digits: digits[0].zfill(12), host.name))


def runs_of(experiment_folder: Path) -> list[RunFolder]:
    """Newest first."""
    return [RunFolder(file.parent) for file in sorted(experiment_folder.glob("[!.]*/experiment.json"), reverse=True)]


def run_at(path: Path) -> RunFolder:
    """An experiment's folder stands for its newest run."""
    run = RunFolder(path)
    if not run.frozen_file.exists():
        run = next(iter(runs_of(path)), run)
    run.frozen()
    return run
