"""A heat: several engines, each with its own rules, read one capture at the same time on one CPU.

Whatever slows the CPU meanwhile slows them all alike. So only times of one heat are ever compared.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from factorbench.analysis.rule_costs.rule_set import Choice

NO_RULES, BACKDROP, SETTERS, ALL, KEPT = "no rules", "backdrop", "setters", "all rules", "all but the proposal"
"""The lanes that others are compared with."""


@dataclass(frozen=True)
class Lane:
    name: str
    rules: Choice
    has_backdrop: bool = True
    """It also loads rules that never match, so that it does the work that the whole set shares."""


@dataclass(frozen=True)
class Heat:
    name: str
    """Unique in the run."""
    lanes: tuple[Lane, ...]
    laps: int = 1
    """How many times the capture is read, with new flows each time."""


@dataclass(frozen=True)
class Timing:
    cpu_s: float
    """For the packets alone."""
    load_s: float = 0
    memory_mb: float = 0
    alerts: Mapping[str, float] = field(default_factory=dict)
    """By the rule's key. Only for the lane that has all rules."""


Timings = Mapping[str, Timing]
"""Of one heat, by lane."""
Timer = Callable[[Heat], Timings]
