"""Reads what earlier releases stored only in words, or in another form."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from factorbench import jobs, workloads

_HELD = re.compile(r"The control '(.*)' was set to .*, and the device holds (.*)\.")
OWN_FINGERPRINTS = {
    Path(workloads.__file__).with_name("data") / name: fingerprint
    for name, fingerprint in {
        "count_packets.py": "d8e9b97d5c6a3d3a9ae642abc9023e7ec3f756a1cbf56b56ae0a7f9e206f4078",
        "run_suricata.bash": "28543d888404f5f8ea37d21fd3b5f3d6427d4a2e6e470c5d6b9404dacdf0d901",
    }.items()
}
"""Our own scripts keep the fingerprints of the first release, so that an upgrade does not end a run."""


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
