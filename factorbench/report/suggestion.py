"""The experiment that `factorbench suggest` writes, from its survey and the knobs that the sensor has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
import yaml

from factorbench.analysis.bit_rate import both_ways, frame_bytes
from factorbench.analysis.design import duration
from factorbench.analysis.overload import load_pps
from factorbench.analysis.study import as_text
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Factor
from factorbench.experiment.knobs import knob_named, seeing_less
from factorbench.experiment.parsing import study_of
from factorbench.experiment.schema import RateSearch, Response
from factorbench.report import bottleneck
from factorbench.results.durations import Durations, Overheads
from factorbench.results.files import read_json
from factorbench.results.record import Record, frame_of
from factorbench.results.store import HostFolder
from factorbench.text import paragraph

_MOST_FACTORS = 8
_LAST_SEARCH = {"loss_pct": 1, "width_pct": 10, "max_trials": 10}
_ON_A_BOARD = {"seconds": 10, "max_trials": 120, "soak": 1800}
_IN_THE_LAB = {"seconds": 2, "max_trials": 48, "soak": 10}


@dataclass(frozen=True, eq=False)
class Survey:
    record: Record
    probes: pd.DataFrame
    """The good trials of its rate search."""

    @classmethod
    def read(cls, folder: HostFolder) -> Self:
        record, probes = Record.read(folder), frame_of(folder.search_table)
        if "max_pps" not in record.metrics:
            raise FactorbenchError(f"{record.name}: the survey found no rate. See {folder.path / 'final.log'}")
        return cls(record, probes[probes["status"] == "ok"])

    @property
    def _found(self) -> Mapping[str, float]:
        return next(trial.metrics for trial in self.record.trials if "max_pps" in trial.metrics)

    @property
    def lost_pps(self) -> float | None:
        """None where the sensor held all that could be sent."""
        return self._found.get("max_pps_upper")

    @property
    def load_pps(self) -> int:
        return load_pps(self.lost_pps, self.probes["offered_pps"].max())

    @property
    def _evidence(self) -> list[bottleneck.Suspect]:
        """From the trial that was nearest to the load, and not below the rate that was lost."""
        heavy = self.probes[self.probes["pps"] >= (self.lost_pps or 0)]
        nearest = heavy.loc[[(heavy["offered_pps"] - self.load_pps).abs().idxmin()]]
        means = nearest.select_dtypes("number").iloc[0].dropna().drop("rate_error_pct", errors="ignore")
        cores, shared = int(self.record.facts["cpu_count"]), self.record.virtual == "namespace"
        return bottleneck.suspects({str(name): value for name, value in means.items()}, cores, shares_machine=shared)

    @property
    def suspects(self) -> list[str]:
        return [suspect.name for suspect in self._evidence]

    def experiment_text(self, offered: Sequence[Factor]) -> str:
        """`offered` has the likeliest first."""
        surveyed = read_json(self.record.folder.frozen_file)["experiment"]
        lengths = _IN_THE_LAB if self.record.virtual else _ON_A_BOARD
        workload = {key: value for key, value in surveyed["workload"].items() if key != "installed"}
        traffic = {key: value for key, value in surveyed["traffic"].items() if key not in ("mbps", "packets")}
        chosen = self._chosen(offered)
        length = duration.in_words(self._seconds(chosen, lengths))
        lines = [
            "---",
            _comment(f"Written by `factorbench suggest` for {self.record.name}. It takes up to {length}."),
            _comment(self._finding()),
            _entry("experiment", f"suggested-{workload['type']}"),
            "",
            _comment("The advice holds for this workload and this traffic. Make them as like your own as you can."),
            _entry("workload", workload),
            _entry("traffic", traffic | {"pps": self.load_pps, "seconds": lengths["seconds"]}),
            *self._response(workload["type"]),
            "",
            _comment("The likeliest first. Each starts from what the sensor has. Remove any that you cannot accept."),
            _comment("A knob's comment describes the case in which it helps, which may not be yours."),
            "factors:",
            *(line for factor in chosen for line in _factor(factor)),
        ]
        if others := [factor.name for factor in offered if factor not in chosen]:
            lines.append(_comment(f"It also has these knobs: {', '.join(others)}.", "  "))
        if blind := seeing_less(workload["type"]):
            trade = "To accept that, add one, and a lower limit such as limits: {seen_pct: {min: 50}}."
            lines.append(_comment(f"Left out, since they gain by seeing less: {', '.join(blind)}. {trade}", "  "))
        lines += ("", _entry("max_trials", lengths["max_trials"]))
        lines.append(f"{_entry('rate_search', _LAST_SEARCH)}  # The rate that it holds, before and after.")
        lines.append(f"{_entry('soak', lengths['soak'])}  # Seconds to run the advice for, to see that it holds.")
        return "\n".join(lines) + "\n"

    def _chosen(self, offered: Sequence[Factor]) -> list[Factor]:
        """The common knobs, and as many of the others that relieve a bottleneck as there is room for."""
        found = {(factor.name, factor.screened[0]) for factor in offered}
        knobs = {factor.name: knob_named(factor.name) for factor in offered}
        knobs = {name: knob for name, knob in knobs.items() if found.isdisjoint(knob.needless_at.items())}
        common = [name for name, knob in knobs.items() if knob.common]
        fitting = [name for name, knob in knobs.items() if not knob.common and knob.rival not in knobs]
        relieving = [name for name in fitting if set(knobs[name].relieves) & set(self.suspects)]
        names = [*common, *relieving][: max(_MOST_FACTORS, len(common))] or fitting[:_MOST_FACTORS]
        return [factor for factor in offered if factor.name in names]

    def _seconds(self, factors: Sequence[Factor], lengths: Mapping[str, int]) -> float:
        """By what the survey's trials took beyond their traffic, such as the workload's start."""
        assert self.record.experiment
        surveyed = self.record.experiment
        experiment = surveyed.model_copy(
            update={
                "traffic": surveyed.traffic.at_rate(self.load_pps, lengths["seconds"]),
                "response": Response(metric="sustained_loss_pct", goal="minimize"),
                "factors": tuple(factors),
                "replicates": None,
                "max_trials": lengths["max_trials"],
                "rate_search": RateSearch.model_validate(_LAST_SEARCH),
                "soak": lengths["soak"],
            }
        )
        overheads = Overheads.of_run(self.record.folder) or Overheads()
        return Durations.expected(experiment, overheads).total_s(study_of(experiment))

    def _finding(self) -> str:
        frame = frame_bytes(self._found)
        held = f"As it is, it held {both_ways(self._found['max_pps'], frame)} with little or no loss"
        if not self.lost_pps:
            return (
                f"{held}, all that could be sent, so this looks for the levels that take the least CPU. "
                "For a heavier load, give the traffic `size: 64` and a higher pps, or use a faster generator."
            )
        likely, lost = self._evidence[0], both_ways(self.lost_pps, frame)
        return f"{held}, and not {lost}. Likely bottleneck: {likely.name.lower()} ({likely.evidence})."

    def _response(self, workload: str) -> Iterator[str]:
        cost = "sys_cpu_pct_mean" if workload == "none" else "cpu_us_per_packet"
        yield _entry("response", {"metric": "sustained_loss_pct" if self.lost_pps else cost, "goal": "minimize"})
        if not self.lost_pps:
            yield _entry("limits", {"sustained_loss_pct": {"max": 2}})


def _factor(factor: Factor) -> Iterator[str]:
    knob = knob_named(factor.name)
    yield _comment(knob.helps + f" Danger: {knob.danger}" * bool(knob.danger), "  ")
    span = f", then from {factor.span[0]:.10g} to {factor.span[1]:.10g}" if factor.span else ""
    yield f"  - {{knob: {factor.name}}}  # {' against '.join(map(as_text, factor.screened))}{span}"


def _entry(key: str, value: Any) -> str:
    return yaml.safe_dump({key: value}, default_flow_style=True, sort_keys=False, width=2**20).strip()[1:-1]


def _comment(text: str, indent: str = "") -> str:
    return "\n".join(f"{indent}# {line}" for line in paragraph(text).splitlines())
