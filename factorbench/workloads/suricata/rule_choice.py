"""Suricata with only some of the user's rules, live or timed over a capture."""

import json
from collections.abc import Collection
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from factorbench.analysis.rule_costs.heats import Timing
from factorbench.jobs import Fault, Job, Output, TrialFailed
from factorbench.workloads.base import Site, Workload
from factorbench.workloads.suricata import rule_catalogue, rule_files
from factorbench.workloads.suricata.rule_catalogue import Catalogue
from factorbench.workloads.suricata.workload import Suricata

_TIMER = Path(__file__).parent.with_name("data") / "time_suricata.bash"
_TIMING_FILE = "timing.txt"


def choice_text(places: Collection[int], more_rules: str = "") -> str:
    """As run_suricata.bash reads RULE_CHOICE: ranges of the rules' numbers, from 1, and then further rules."""
    runs = ([place for _, place in run] for _, run in groupby(enumerate(sorted(places)), lambda at: at[1] - at[0]))
    return " ".join(f"{run[0] + 1} {run[-1] + 1}" for run in runs) + "\n" + more_rules


class ChosenRules(Suricata):
    choice: str = ""
    """From `choice_text`. Empty for all the rules."""

    @classmethod
    def of(cls, workload: Workload, choice: str = "", **options: Any) -> Self:
        """A whole rule set may be more than the sensor can load, so there is always a memory limit."""
        assert isinstance(workload, Suricata)
        own = {"choice": choice, "memory_limit_mb": workload.memory_limit_mb or "available"}
        return cls().model_copy(update=dict(workload) | own | options)

    def catalogue(self) -> Catalogue:
        files = list(rule_files.files_in(self._rule_files))
        # The copies of a service's files are numbered.
        names = [file.name if self.rules else file.name.partition("-")[2] for file in files]
        return rule_catalogue.read(zip(names, files, strict=True))

    def job(self, site: Site) -> Job:
        return self._with_choice(super().job(site), site)

    def timed_job(self, site: Site, capture_file: str, gate: str) -> Job:
        """It is ready once it has loaded its rules, and reads the capture once the file `gate` exists."""
        keys = self._offline_keys(site) | {"threading.set-cpu-affinity": "no"}
        job = self._with_choice(self._job(site, ("-r", capture_file, "--runmode", "single"), keys), site)
        timer = f"{site.scratch}/{_TIMER.name}"
        return replace(
            job,
            argv=("taskset", "-c", self.cpus, *job.argv) if self.cpus else job.argv,
            env={**job.env, "TIMER": timer, "GATE": gate},
            ready="At the gate",
            write={**job.write, timer: _TIMER.read_text()},
            read=(*job.read, f"{site.scratch}/{_TIMING_FILE}"),
        )

    def _with_choice(self, job: Job, site: Site) -> Job:
        if not self.choice:
            return job
        path = f"{site.scratch}/choice.txt"
        return replace(job, env={**job.env, "RULE_CHOICE": path}, write={**job.write, path: self.choice})

    def timing(self, output: Output) -> Timing:
        """Of a timed job that ended well."""
        try:
            load_s, cpu_s = (int(ns) / 1e9 for ns in output.files[_TIMING_FILE].split())
        except ValueError:
            raise TrialFailed(
                Fault.SAMPLER, "Suricata had ended before it could be timed. Is the sensor busy?"
            ) from None
        peak_kib = json.loads(output.files["stop.json"])["peak_kib"]
        return Timing(round(max(cpu_s, 0.001), 4), round(load_s, 3), round(peak_kib / 1024, 1))
