"""Reads what earlier releases stored only in words, or in another form. Nothing else knows of those releases."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from factorbench import jobs

_HELD = re.compile(r"The control '(.*)' was set to .*, and the device holds (.*)\.")


def symptom_in(reason: str) -> jobs.Symptom:
    """For a failed row of `search.csv` that has no `symptom`."""
    if reason.startswith("the workload did not get ready"):
        return jobs.Symptom.NOT_READY
    return jobs.symptom_in(reason)


def held_controls(notes: Iterable[str]) -> dict[str, list[str]]:
    """For a `status.json` that has no `held`."""
    held: dict[str, list[str]] = {}
    for match in filter(None, map(_HELD.search, notes)):
        held.setdefault(match[1], []).append(match[2])
    return held


def is_settled(rate: Mapping[str, Any]) -> bool:
    """For an entry of a verdict's `rates` that has no `settled`."""
    return rate["lower_pps"] is not None and "ran out" not in rate["explanation"]
