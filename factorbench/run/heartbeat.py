"""Tells each device that the run is alive while it waits for others, so that its watchdog leaves the set-up alone."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from factorbench.device import owner
from factorbench.device.agent import Lease, Request, Shell, ask_each
from factorbench.run import stopping
from factorbench.run.memory import Memory
from factorbench.run.state import SensorRun

_BEATS = 4
"""In `recovery.restore_after`."""
_LOOK_S = 0.25


def beat(memory: Memory, sensors: Sequence[str], shells: Mapping[str, Shell], playbook: int) -> None:
    """For the sensors' leases on the hosts in `shells`. A playbook that is suspended counts as silent.

    Returns once the devices are back or the playbook has ended.
    """
    name, due = owner.owner_name(playbook), 0.0
    calls: dict[tuple[str, bool], int] = {}
    while stopping.is_guarded() and owner.owner_name(playbook) == name:
        calls = {key: pid for key, pid in calls.items() if not os.waitpid(pid, os.WNOHANG)[0]}
        if time.monotonic() >= due and not owner.is_suspended(playbook):
            runs = [memory.peek(sensor) for sensor in sensors]
            every_s = min(run.sensor.experiment.recovery.restore_after for run in runs) / _BEATS
            due = time.monotonic() + every_s
            # Each in a process of its own, since a host that hangs must not silence the others.
            for key, leases in _idle_leases(runs, every_s).items():
                if key[0] in shells and key not in calls:
                    with suppress(OSError):
                        calls[key] = os.fork() or _call(shells[key[0]], leases, max(r.sensor.silence_s for r in runs))
        time.sleep(_LOOK_S)


def _idle_leases(runs: Iterable[SensorRun], seconds: float) -> dict[tuple[str, bool], set[Lease]]:
    """By host and use of root. Where trials follow each other quickly, nothing needs to disturb them."""
    idle = defaultdict(set)
    for run in runs:
        for lease in run.sensor.leases.values() if time.time() - run.progress.heard > seconds else ():
            idle[lease.host, lease.as_root].add(lease)
    return idle


def _call(shell: Shell, leases: set[Lease], seconds: float) -> int:
    with suppress(BaseException):
        requests = [Request().add("heartbeat", lease.folder, lease.owner, lease.seconds) for lease in leases]
        ask_each(shell, requests, as_root=leases.pop().as_root, seconds=seconds)
    os._exit(0)
