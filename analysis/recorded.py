"""The trials of a run, from the rows of its `trials.csv`."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from factorbench.analysis.study import Trial
from factorbench.errors import FactorbenchError

LEADING_COLUMNS = ("trial", "round", "block", "code", "status", "reason")
TRAILING_COLUMNS = ("setup", "phase", "fault", "started", "wall_s", "planned")
BLAMELESS_FAULTS = ("sampler", "generator", "disk", "index")
"""What the levels under trial cannot cause."""


def trials_of(rows: Iterable[Mapping[str, str]], response: str, factors: Iterable[str], path: Path) -> list[Trial]:
    """`rows` hold each cell's text by column, and `factors` are column names. `path` is for the error message."""
    factors = set(factors)
    not_metrics = {*LEADING_COLUMNS, *TRAILING_COLUMNS, "sensor", *factors}
    trials = []
    for line, row in enumerate(rows, start=2):
        try:
            levels, ok = json.loads(row["planned"]), row["status"] == "ok"
            metrics = {name: float(cell) for name, cell in row.items() if cell and name not in not_metrics}
            trials.append(
                Trial(
                    setup=int(row["setup"]),
                    round=int(row["round"]),
                    block=int(row["block"]),
                    code=row["code"],
                    levels=levels,
                    response=metrics[response] if ok else None,
                    metrics=metrics,
                    reason=row["reason"],
                    blameless=not ok and row["fault"] in BLAMELESS_FAULTS,
                    sensor="" if "sensor" in factors else row.get("sensor", ""),
                    lost_sensor=not ok and row["fault"] == "sensor",
                )
            )
        except (KeyError, ValueError) as error:
            raise FactorbenchError(
                f"{path}: line {line} is not as factorbench wrote it ({error}). "
                "Put the file back as it was, or move the run's folder away to start anew."
            ) from None
    return trials
