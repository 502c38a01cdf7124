"""How long a run takes: from rough figures, or from what earlier trials of its workload took on the same sensor."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Self

from factorbench.analysis.design import duration
from factorbench.analysis.design.budget import allocate
from factorbench.analysis.study import Study
from factorbench.errors import FactorbenchError
from factorbench.experiment.schema import Experiment
from factorbench.results.store import HostFolder, RunFolder

_SETUP_S = 1
_REBOOT_S = 60
_UNKNOWN_LENGTH_S = 10
_MOST_RUNS = 20
_WHAT_IS_LOADED = {"type", "service", "config", "rules", "rule_count", "run"}


@dataclass(frozen=True)
class Overheads:
    """What a trial takes beyond its traffic."""

    trial_s: float = 3
    load_s: float = 0
    """For the workload to load its rules, once in each set-up."""
    measured_in: Path | None = None

    @classmethod
    def of_run(cls, folder: HostFolder) -> Self | None:
        rows = folder.search_table.rows() or folder.trials_table.rows()
        good = [row for row in rows if row["status"] == "ok" and float(row.get("offered_pps") or 0) and row.get("sent")]
        if not good:
            return None
        loads = [float(row["load_s"]) for row in good if row.get("load_s")]
        sending = (float(row["sent"]) / float(row["offered_pps"]) + float(row.get("load_s") or 0) for row in good)
        beyond = [float(row["wall_s"]) - seconds for row, seconds in zip(good, sending, strict=True)]
        return cls(max(0, median(beyond)), median(loads or [0]), folder.path)

    @classmethod
    def of_newest_run(cls, results_dir: Path, host: str, experiment: Experiment) -> Self:
        """Of any experiment whose workload loads the same. With none, the rough figures."""
        runs = sorted(results_dir.glob("*/[!.]*/experiment.json"), key=lambda file: file.parent.name, reverse=True)
        loaded = experiment.workload.model_dump(include=_WHAT_IS_LOADED)
        for folder in (RunFolder(file.parent).host(host) for file in runs[:_MOST_RUNS]):
            # An estimate is not worth refusing a run for.
            with suppress(FactorbenchError, LookupError, OSError, ValueError):
                earlier = folder.experiment()
                is_alike = earlier and earlier.workload.model_dump(include=_WHAT_IS_LOADED) == loaded
                if is_alike and (found := cls.of_run(folder)):
                    return found
        return cls()


@dataclass(frozen=True)
class Durations:
    trial_s: float
    setup_s: float
    closing_s: float
    """The last searches and the soak."""

    @classmethod
    def expected(cls, experiment: Experiment, overheads: Overheads) -> Self:
        reboots = (experiment.reset == "reboot") + any(change.reboot for change in experiment.changes)
        setup_s = _SETUP_S + _REBOOT_S * reboots + overheads.load_s
        traffics, search = experiment.traffic_variants(), experiment.search_options
        # A rule search loads its rules for each probe, and on average half of them.
        probe_s = search.trial_s(traffics[0]) + overheads.trial_s + overheads.load_s / 2 * experiment.searches_rules
        search_s = search.max_trials * probe_s
        trial_s = fmean(traffic.length_s() or _UNKNOWN_LENGTH_S for traffic in traffics) + overheads.trial_s
        closing_s = experiment.soak + setup_s if experiment.soak else 0
        if experiment.rate_search or experiment.rule_search or experiment.each_trial_is_a_search:
            closing_s += 2 * (setup_s + search_s)
        return cls(search_s if experiment.each_trial_is_a_search else trial_s, setup_s, closing_s)

    def total_s(self, study: Study) -> float:
        return duration.seconds(allocate(study), self.trial_s, self.setup_s, self.closing_s)
