"""Suricata's counters for one trial, as run_suricata.bash leaves them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from factorbench.fields import is_number
from factorbench.jobs import Fault, Output, TrialFailed

COUNTERS_FILE = "counters.json"


@contextmanager
def reading(output: Output) -> Iterator[dict[str, Any]]:
    """Suricata's counters for this trial. What is missing from them, or from its other files, fails the trial."""
    if output.status:
        raise TrialFailed(Fault.WORKLOAD, f"Suricata ended with status {output.status}: {output.last_words}")
    try:
        *earlier, last = (json.loads(line)["stats"] for line in output.files[COUNTERS_FILE].splitlines())
        yield _since(earlier[0], last) if earlier else last
    except (ValueError, LookupError):
        raise TrialFailed(Fault.WORKLOAD, f"Suricata left no counters: {output.last_words}") from None


def _since(earlier: Any, later: Any) -> Any:
    if isinstance(later, dict):
        return {name: _since(earlier.get(name), counter) if earlier else counter for name, counter in later.items()}
    return later - earlier if is_number(later) and is_number(earlier) else later


def of_reload(stop: Mapping[str, int]) -> dict[str, float]:
    """`peak_memory_mb` stays that of one engine."""
    sizes = {"peak_memory_mb": stop["loading_kib"], "reload_peak_mb": stop["reload_kib"]}
    if stop["limit_kib"]:
        sizes["reload_spare_mb"] = stop["limit_kib"] - stop["reload_kib"]
    return {name: round(kib / 1024, 1) for name, kib in sizes.items()}
