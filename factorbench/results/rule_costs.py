"""The files of `rule-costs` in a sensor's folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from factorbench.analysis.rule_costs.findings import Costs
from factorbench.analysis.rule_costs.heats import Timing, Timings
from factorbench.errors import FactorbenchError
from factorbench.results.files import read_json, write_json
from factorbench.results.store import HostFolder
from factorbench.results.table import Table

STAGE = "rule_costs_stage"
"""In `status.json`: what the run is doing. Only a run of `rule-costs` has it."""


@dataclass(frozen=True)
class CostsFolder:
    host: HostFolder

    @property
    def stage(self) -> str:
        return str(read_json(self.host.status_file).get(STAGE, ""))

    @property
    def heats_table(self) -> Table:
        """A row for each lane of each heat."""
        return Table(self.host.path / "heats.csv")

    @property
    def live_table(self) -> Table:
        return Table(self.host.path / "live.csv", numbered_by="trial")

    @property
    def costs_file(self) -> Path:
        return self.host.path / "rule-costs.json"

    @property
    def disable_file(self) -> Path:
        return self.host.path / "disable.conf"

    def heats(self) -> dict[str, Timings]:
        """By name. Of a heat that was made again, since a kill left it short of lanes, the later rows count."""
        heats: dict[str, dict[str, Timing]] = {}
        for row in self.heats_table.rows():
            alerts = json.loads(row["alerts"] or "{}")
            timing = Timing(float(row["cpu_s"]), float(row["load_s"]), float(row["memory_mb"]), alerts)
            heats.setdefault(row["heat"], {})[row["lane"]] = timing
        return dict(heats)

    def costs(self) -> Costs | None:
        stored = read_json(self.costs_file)
        try:
            return TypeAdapter(Costs).validate_python(stored) if stored else None
        except ValidationError:
            raise FactorbenchError(f"{self.costs_file}: not as factorbench wrote it. Put it back as it was.") from None

    def keep(self, costs: Costs) -> None:
        write_json(self.costs_file, asdict(costs))
