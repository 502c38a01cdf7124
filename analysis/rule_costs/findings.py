"""What `rule-costs` found, as it is stored and as `--json` prints it. A share is of Suricata's CPU time for packets."""

from dataclasses import dataclass
from typing import Literal

from factorbench.analysis.rule_costs.rule_set import rule_key

Interval = tuple[float, float]
Objection = Literal["flowbits", "alerts"]
"""Why a costly rule is not proposed: too many rules test its flowbits, or it alerts and costs little."""


@dataclass(frozen=True)
class NamedRule:
    key: str
    message: str
    alerts: int


@dataclass(frozen=True)
class GroupCost:
    name: str
    rules: int
    share_pct: float
    interval_pct: Interval
    alerts: int
    """On one pass over the capture."""
    memory_mb: float
    load_s: float
    proposed: tuple[NamedRule, ...] = ()
    """Its rules that are proposed for what they cost together."""


@dataclass(frozen=True)
class GroupSize:
    name: str
    rules: int
    memory_mb: float
    load_s: float


@dataclass(frozen=True)
class RuleCost:
    sid: int
    gid: int
    message: str
    group: str
    share_pct: float
    interval_pct: Interval
    alerts: int
    testers: tuple[NamedRule, ...]
    """The rules that test its flowbits. They would have to go with it."""
    objection: Objection | None
    """None for a rule that is proposed."""

    @property
    def key(self) -> str:
        return rule_key(self.gid, self.sid)


@dataclass(frozen=True)
class Proposal:
    keys: tuple[str, ...]
    """The rules to disable."""
    alerts: int
    saves_pct: float
    """Measured with all the other rules loaded."""
    interval_pct: Interval


@dataclass(frozen=True)
class Capacity:
    """What the sensor inspects when it works flat out, in live trials."""

    mbps: float
    pps: float
    proposal_mbps: float
    proposal_pps: float
    gain_mbps: float
    interval_mbps: Interval
    pairs: int
    confirmed: bool
    saturated: bool
    """Otherwise the generator could not outrun the sensor, and the rates are only lower bounds."""


@dataclass(frozen=True)
class Reload:
    survives: bool | None
    """None where the trial failed for another cause than memory."""
    running_mb: float | None = None
    peak_mb: float | None = None
    spare_mb: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Costs:
    rules: tuple[RuleCost, ...]
    """The costliest first."""
    groups: tuple[GroupCost, ...]
    proposal: Proposal | None
    rule_count: int
    packets: int
    """In one pass over the capture."""
    alerts: int
    us_per_packet: float
    """Of CPU time, in an offline pass with all rules."""
    rules_pct: float
    """What loading no rule at all would save."""
    shared_pct: float
    """The part of that which many rules share, such as unpacking bodies. It goes only with the last of them."""
    sizes: tuple[GroupSize, ...]
    """Of every group, the largest in memory first."""
    unsplit: int
    """The parts that still seemed costly when the heats for splitting ran out."""
    capacity: Capacity | None = None
    reload: Reload | None = None
    """Like `capacity`, it is added after the live trials."""
