"""`factorbench.load`: a stored run, for pandas."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from factorbench.analysis.verdict import Verdict
from factorbench.errors import FactorbenchError
from factorbench.fields import suggestion
from factorbench.results.record import Record
from factorbench.results.store import run_at


@dataclass(frozen=True, eq=False)
class Run:
    path: Path
    records: Mapping[str, Record] = field(repr=False)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every sensor's trials.csv, after a `sensor` column. A factor of that name becomes `sensor_level`."""
        tables = [_with_sensor(record) for record in self.records.values()]
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By sensor, or by pool. One that has not finished is left out."""
        return {name: record.verdict for name, record in self.records.items() if record.verdict}

    def samples(self, sensor: str, trial: int) -> pd.DataFrame:
        """The sampler's time series. Empty for a trial that failed before it had any."""
        known = {name: each for each in self.records.values() for name in (each.name, *each.folder.sensors)}
        if sensor not in known:
            raise FactorbenchError(f"{self.path}: no sensor '{sensor}'. {suggestion(str(sensor), known)}")
        record = known[sensor]
        if trial not in record.rows["trial"].tolist():
            raise FactorbenchError(f"{sensor}: no trial {trial!r}. It has {len(record.trials)}, numbered from 1.")
        return record.samples(int(trial))


def _with_sensor(record: Record) -> pd.DataFrame:
    """A pool's rows name their own sensors."""
    rows = record.rows.copy()
    is_pool = record.folder.sensors != [record.name] and "sensor" in rows
    sensor = rows.pop("sensor") if is_pool else record.name
    rows = rows.rename(columns={"sensor": "sensor_level"})
    rows.insert(0, "sensor", sensor)
    return rows


def load(run_dir: str | os.PathLike[str]) -> Run:
    """A run, finished or under way. An experiment's folder stands for its newest run.

    A sensor whose files cannot be read is left out with a warning, unless that leaves none.
    """
    run = run_at(Path(run_dir).expanduser().absolute())
    records, troubles = {}, []
    for host in run.hosts():
        try:
            records[host.name] = Record.read(host)
        except FactorbenchError as error:
            troubles.append(str(error))
    if not records:
        raise FactorbenchError("\n".join(troubles) or f"{run.path}: it holds no sensor's folder.")
    for trouble in troubles:
        warnings.warn(trouble, stacklevel=2)
    return Run(run.path, records)
