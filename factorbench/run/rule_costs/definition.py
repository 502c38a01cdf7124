"""The experiment that `rule-costs` runs: the user's workload, traffic and controls, with no factor."""

from collections.abc import Mapping
from typing import Any

from factorbench.errors import FactorbenchError
from factorbench.experiment.loading import Definition
from factorbench.experiment.schema import Experiment
from factorbench.experiment.templates import Templates
from factorbench.experiment.wiring import GIGABIT_PPS, Wiring
from factorbench.metrics import SEARCHED_METRIC
from factorbench.workloads.suricata import Suricata

_KEPT = ("experiment", "workload", "traffic", "controls", "inherit", "alpha", "seed", "preflight", "recovery")
_OF_A_RULE_COUNT = ("builtin_rules", "rule_count", "rule_seed", "reload")
_DRAIN_S = 120
"""A live trial ends when Suricata has worked off its whole burst."""


class Costed(Definition):
    def wiring(self) -> Wiring:
        """Times of different boards are never compared, so each board of a pool is measured by itself."""
        return super().wiring().model_copy(update={"pool": None})

    @property
    def extend_trials(self) -> None:
        return None

    def _sections(self, templates: Templates) -> Mapping[str, Any]:
        return {key: value for key, value in super()._sections(templates).items() if key in _KEPT}

    def _experiment(
        self, values: Mapping[str, Any], variables: Mapping[str, Any], measured: Mapping[str, int]
    ) -> Experiment:
        own = dict(values)
        if name := str(values.get("experiment") or ""):
            own["experiment"] = name if name.endswith("rule-costs") else f"{name:.89}-rule-costs"
        # As under a rate search, the run chooses its own rates.
        own["response"] = {"metric": SEARCHED_METRIC, "goal": "maximize"}
        own["rate_search"] = {"max_pps": GIGABIT_PPS}
        for section, dropped in (("workload", _OF_A_RULE_COUNT), ("traffic", ("overload",))):
            if isinstance(own.get(section), Mapping):
                own[section] = {key: value for key, value in own[section].items() if key not in dropped}
        if isinstance(own.get("workload"), dict):
            own["workload"]["drain"] = _DRAIN_S
        experiment = super()._experiment(own, variables, measured)
        workload = experiment.workload_at({})
        if not (isinstance(workload, Suricata) and (workload.rules or workload.service)):
            raise FactorbenchError(
                f"{self.source}: workload: rule-costs needs your rules. Use the type suricata, with rules or a service."
            )
        if not workload.most_rules:
            raise FactorbenchError(
                f"{self.source}: workload.rules: the files hold no rule. Suricata takes a line that begins with #, a "
                "space or a tab for a comment."
            )
        return experiment
