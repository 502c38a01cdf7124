"""The experiment file's top-level keys."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, PrivateAttr, SerializeAsAny, ValidationInfo, field_validator, model_validator

from factorbench.analysis.optimiser.base import OPTIMISERS
from factorbench.analysis.study import Goal, Level, Levels, as_text
from factorbench.backlog import SHORTEST_TRIAL_S
from factorbench.experiment.factors import Change, Control, Factor
from factorbench.experiment.wiring import CONTROL_HOST
from factorbench.fields import (
    AnyLevel,
    Count,
    LocalFile,
    Positive,
    Real,
    Section,
    Whole,
    as_switch,
    is_stored,
    suggestion,
)
from factorbench.metrics import RULES_METRIC, SEARCHED_METRIC, SUSTAINED
from factorbench.registry import Registry
from factorbench.traffic import TRAFFIC
from factorbench.traffic.base import NoTraffic, Traffic
from factorbench.workloads import WORKLOADS
from factorbench.workloads.base import Site, Workload

SEARCH_TRIAL_S = 2.0
"""Where neither `rate_search` nor the traffic gives a length."""
MAX_SOAK_S = 7 * 86_400

_Kind = TypeVar("_Kind", Workload, Traffic)


class _Uninstalled(Section):
    """A stored run's section whose package is gone. It keeps its keys, and can only be reported."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def _takes(cls, key: str, info: ValidationInfo) -> bool:
        return True


class _UninstalledWorkload(Workload, _Uninstalled):
    def job(self, site: Site) -> None:
        return None


class _UninstalledTraffic(Traffic, _Uninstalled):
    pass


class Response(Section):
    metric: str = Field(min_length=1)
    """The metric to judge by. `factorbench plan --list` names them all."""
    goal: Goal
    """Whether lower or higher is better."""
    per: str | None = None
    """A metric to divide it by, such as `power_w_mean`, or an inventory variable, such as `price_usd`."""
    per_value: Positive | None = None
    """The number that `per` stands for. By default the inventory variable's."""

    @field_validator("goal", mode="before", json_schema_input_type=Literal[Goal, "minimise", "maximise"])
    @classmethod
    def _either_spelling(cls, goal: object) -> object:
        return goal.lower().replace("ise", "ize") if isinstance(goal, str) else goal

    @property
    def column(self) -> str:
        return f"{self.metric}_per_{self.per}" if self.per else self.metric


class Design(Section):
    resolution: Annotated[Whole, Field(ge=3)] | None = None
    """Screen with the smallest fraction of at least this resolution."""
    treatments: tuple[str, ...] = ()
    """Run only these treatments, such as `[A, AB]`."""
    exclude: tuple[dict[str, AnyLevel] | str, ...] = ()
    """Combinations never to run or advise: levels by factor name, or a code such as `AB` for both high."""

    @field_validator("resolution", mode="before", json_schema_input_type=int | str | None)
    @classmethod
    def _roman(cls, resolution: object) -> object:
        numerals = {"III": 3, "IV": 4, "V": 5, "VI": 6, "VII": 7}
        return numerals.get(resolution.upper(), resolution) if isinstance(resolution, str) else resolution


class Bounds(Section):
    min: Real | None = None
    """The advice must keep the metric at or above this."""
    max: Real | None = None
    """The advice must keep the metric at or below this."""


class _Search(Section):
    loss_pct: Annotated[Real, Field(ge=0, lt=100)] = 0
    """The loss that a rate may have and still be held."""
    width_pct: Annotated[Positive, Field(lt=100)] = 5
    """How close the bounds must come."""
    seconds: Positive | None = None
    """The length of a search trial. By default the traffic's, or 2."""
    max_trials: Annotated[Whole, Field(ge=4, le=100)] = 20
    """The most trials in one search."""

    def trial_s(self, traffic: Traffic) -> float:
        return self.seconds or traffic.seconds or SEARCH_TRIAL_S


class RateSearch(_Search):
    min_pps: Positive = 100
    """The lowest rate to try."""
    max_pps: Positive | None = None
    """The highest rate to try. By default the sensor's `line_pps_limit`."""


class RuleSearch(_Search):
    min_rules: Count = 10
    """The fewest rules to try."""


class Meter(Section):
    run: str = Field(min_length=1)
    """Run by `sh`, again and again through each trial. Each line that is a number is a reading of `power_w`.
    Each that is a JSON object is a reading of its keys, which give `KEY_mean` and `KEY_max`."""
    on: str = CONTROL_HOST
    """The inventory host that can reach the meter. By default the control host."""
    interval: Annotated[Real, Field(ge=0.05, le=60)] = 0.2
    """Seconds between the command's end and its next start."""

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, meter: Any) -> Any:
        """YAML reads the key `on` as true."""
        if not isinstance(meter, Mapping):
            return {"run": meter} if isinstance(meter, str) else meter
        return {"on" if as_text(key) == "true" else key: value for key, value in meter.items()}


class Recovery(Section):
    wait: Positive = 300
    """Seconds to wait for a sensor that is lost or rebooting, or whose generator fails, before it is set aside."""
    silence: Positive = 60
    """Seconds by which a device's answer may be late before the device counts as lost."""
    restore_after: Positive = 600
    """Seconds without a word from the run, once its last step is over, after which a device puts itself back."""
    power_cycle: LocalFile | None = None
    """Ansible tasks that restart a lost sensor. They should be delegated to a host that can."""


class Experiment(Section):
    experiment: str = Field(pattern=r"^\w[\w .+-]{0,99}$")
    """Its name, and its folder under `results/`: letters, digits, spaces and `._+-`."""
    workload: SerializeAsAny[Workload]
    """The program under trial."""
    traffic: SerializeAsAny[Traffic] = NoTraffic()
    """The load that is offered to it."""
    response: Response
    """What "best" means."""
    factors: tuple[Factor, ...] = ()
    """What is varied. With none, the device is measured as it is."""
    controls: tuple[Control, ...] = ()
    """What is held at one value in every trial."""
    design: Design = Design()
    """Which treatments round 1 runs."""
    replicates: Count | None = None
    """Independent set-ups of each treatment in round 1. By default chosen to fit `max_trials`."""
    repeats: Count = 1
    """Trials on one set-up. They are averaged."""
    reset: Literal["restore", "reboot"] = "restore"
    """How a sensor is reset before each set-up."""
    alpha: Annotated[Real, Field(gt=0, lt=0.5)] = 0.05
    """The significance level. Intervals have confidence 1 - alpha."""
    max_rounds: Annotated[Count, Field(le=20)] | None = None
    """The most rounds before the confirmation. 1 moves no level."""
    max_trials: Count | None = None
    """The most trials per sensor, with repeats, retries and the confirmation. By default what the design needs."""
    min_gain: Annotated[Real, Field(ge=0)] = 0
    """The smallest gain worth a change, in the response's units."""
    limits: dict[str, Bounds] = Field(default_factory=dict)
    """Bounds on other metrics, such as `{temp_c_max: {max: 80}}`. `seen_pct` is at least 99 unless you bound it."""
    seed: Annotated[Whole, Field(ge=0)] = 1
    """Seeds the run order and generated packets."""
    sample_interval: Annotated[Real, Field(ge=0.05)] | None = None
    """Seconds between samples. By default a fifth of the traffic's length, from 0.1 to 1."""
    cool_down_c: Real | None = None
    """Before each trial, wait up to `recovery.wait` seconds for the CPU to be at most this warm."""
    rate_search: RateSearch | None = None
    """Measure the loss-free rate of the baseline and the winner; `true` for the defaults.
    With the response `max_pps` it sets up every search."""
    rule_search: RuleSearch | None = None
    """Find the most Suricata rules with which the baseline and the winner hold the traffic's rate; `true` for the
    defaults. With the response `max_rules` it sets up every search."""
    soak: Annotated[Positive, Field(le=MAX_SOAK_S)] | None = None
    """Seconds to run the advice for after the confirmation, to see that it holds. At most a week."""
    preflight: bool = True
    """Check the wiring with one light trial before a run with traffic."""
    sampler: LocalFile | None = None
    """Your own sampler script, with the flags and the CSV of `gather_stats.bash`."""
    meter: Meter | None = None
    """A reading from outside the sensor, such as a power meter's."""
    optimiser: str = "model"
    """What chooses the set-ups: `model`, `best_mean` (EdgeBench's rule), or a name that another package adds."""
    inherit: str | None = Field(None, pattern=r"^\w[\w .+-]{0,99}$")
    """An earlier experiment, whose best settings for each sensor become controls."""
    recovery: Recovery = Recovery()
    """What to do about a sensor that stops answering."""

    _context: Mapping[str, Any] | None = PrivateAttr(None)

    def model_post_init(self, context: Any) -> None:
        # Levels can be paths too, and are validated when they are put into a section.
        self._context = context

    @field_validator("workload", mode="before")
    @classmethod
    def _known_workload(cls, section: Any, info: ValidationInfo) -> Workload:
        return _of_its_type(section, WORKLOADS, _UninstalledWorkload, info.context)

    @field_validator("traffic", mode="before")
    @classmethod
    def _known_traffic(cls, section: Any, info: ValidationInfo) -> Traffic:
        return _of_its_type(section, TRAFFIC, _UninstalledTraffic, info.context)

    @field_validator("optimiser")
    @classmethod
    def _known_optimiser(cls, name: str, info: ValidationInfo) -> str:
        if name not in OPTIMISERS and not is_stored(info):
            raise ValueError(f"unknown optimiser '{name}'. {suggestion(name, OPTIMISERS)}")
        return name

    @field_validator("rule_search", mode="before", json_schema_input_type=RuleSearch | bool | None)
    @classmethod
    def _switched_rules(cls, search: Any) -> Any:
        return cls._switched(search)

    @field_validator("rate_search", mode="before", json_schema_input_type=RateSearch | bool | None)
    @classmethod
    def _switched(cls, search: Any) -> Any:
        if isinstance(search, bool | str):
            return {} if as_switch(search) else None
        return search

    @property
    def folder(self) -> str:
        """Where its relative paths start."""
        return str((self._context or {}).get("folder", ""))

    @property
    def has_traffic(self) -> bool:
        return self.traffic.type != "none"

    @property
    def response_is_searched(self) -> bool:
        return self.has_traffic and self.response.metric == SEARCHED_METRIC

    @property
    def response_is_rule_count(self) -> bool:
        return self.has_traffic and self.response.metric == RULES_METRIC

    @property
    def each_trial_is_a_search(self) -> bool:
        return self.response_is_searched or self.response_is_rule_count

    @property
    def searches_rules(self) -> bool:
        return self.response_is_rule_count or self.rule_search is not None

    @property
    def search_options(self) -> RateSearch | RuleSearch:
        """Of the one kind of search that an experiment can make."""
        return (self.rule_search or RuleSearch()) if self.searches_rules else (self.rate_search or RateSearch())

    @property
    def changes(self) -> tuple[Control | Factor, ...]:
        return (*self.controls, *self.factors)

    def assignments(self, levels: Levels) -> Iterator[tuple[Control | Factor, Level]]:
        """Every control with its value, then each factor in `levels` with its level."""
        yield from ((control, control.value) for control in self.controls)
        yield from ((factor, levels[factor.name]) for factor in self.factors if factor.name in levels)

    def named(self, levels: Levels) -> dict[str, Level]:
        """What a template sees: the named controls' values, and every factor at `levels` or else at its baseline."""
        baseline = {factor.name: factor.screened[0] for factor in self.factors}
        return {change.name: level for change, level in self.assignments({**baseline, **levels}) if change.name}

    def workload_at(self, levels: Levels) -> Workload:
        values = self.workload.model_dump(exclude_unset=True) | {"type": self.workload.type}
        for change, level in self.assignments(levels):
            if isinstance(change, Factor) and change.is_as_found(level):
                continue
            for option in _keys(change, "option"):
                values = self.workload.with_option(values, option, level)
        return _of_its_type(values, WORKLOADS, _UninstalledWorkload, self._context)

    def traffic_at(self, levels: Levels) -> Traffic:
        values = self.traffic.model_dump(exclude_unset=True) | {"type": self.traffic.type}
        for change, level in self.assignments(levels):
            values |= dict.fromkeys(_keys(change, "traffic"), level)
        traffic = _of_its_type(values, TRAFFIC, _UninstalledTraffic, self._context)
        if self.lengthens_trials:
            traffic = traffic.lasting(SHORTEST_TRIAL_S)
        return traffic.suited_to(tracks_flows=self.workload.TRACKS_FLOWS)

    def is_judged_by(self, metric: str) -> bool:
        return metric == self.response.metric or metric in self.limits

    @property
    def lengthens_trials(self) -> bool:
        """Its traffic is too short to give the sustained loss that it is judged by, and no factor sets the length."""
        is_varied = any({"seconds", "packets"} & set(_keys(change, "traffic")) for change in self.changes)
        is_short = (self.traffic.seconds or SHORTEST_TRIAL_S) < SHORTEST_TRIAL_S
        return is_short and not is_varied and self.is_judged_by(SUSTAINED)

    def workload_variants(self) -> list[Workload]:
        """The workload at the baseline and with each option's other levels, one at a time."""
        options = [factor for factor in self.factors if _keys(factor, "option")]
        baseline = {factor.name: factor.screened[0] for factor in options}
        others = ({**baseline, factor.name: level} for factor in options for level in factor.screened[1:])
        return [self.workload_at(levels) for levels in (baseline, *others)]

    def traffic_variants(self) -> list[Traffic]:
        """The traffic under every combination of its factors' levels."""
        varied = {factor.name: factor.screened for factor in self.factors if _keys(factor, "traffic")}
        return [self.traffic_at(dict(zip(varied, mix, strict=True))) for mix in itertools.product(*varied.values())]


def _of_its_type(section: Any, known: Registry[_Kind], uninstalled: type[_Kind], context: Any) -> _Kind:
    if section is None or isinstance(section, str):
        section = {"type": section or "none"}
    if not isinstance(section, Mapping):
        raise ValueError(f"should be a mapping such as {{type: none}}, not {section!r:.80}.")
    if "type" not in section:
        raise ValueError(f"the key 'type' is missing. Use one of: {', '.join(known)}.")
    name = str(section["type"])
    try:
        if name not in known:
            raise ValueError(f"unknown type '{name}'. {suggestion(name, known)}")
        kind = known[name]
    except ValueError:
        if not (context or {}).get("stored"):
            raise
        kind = uninstalled
    return kind.model_validate(section, context=context)


def _keys(change: Change, kind: str) -> list[str]:
    return [target.key for target in change.all_targets if target.kind == kind]
