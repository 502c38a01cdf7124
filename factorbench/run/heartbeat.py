"""Tells a sensor's devices that the run is alive while no task speaks to them, so that their watchdogs keep still."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress

from factorbench.device import owner
from factorbench.device.agent import Lost, Request, Shell, ask_each
from factorbench.errors import FactorbenchError
from factorbench.run import stopping
from factorbench.run.records import Records
from factorbench.run.state import SensorRun

_BEATS = 4
"""In `recovery.restore_after`."""
_LOOK_S = 0.25
_SHORTEST_CALL_S = 10


def start(records: Records, sensor: str, shells: Mapping[str, Shell]) -> None:
    """Fork from a task, whose connections the new process keeps. It ends once the devices are back."""
    playbook = os.getppid()
    if os.fork() == 0:
        try:
            _keep_beating(records, sensor, shells, playbook)
        finally:
            os._exit(0)


def _keep_beating(records: Records, sensor: str, shells: Mapping[str, Shell], playbook: int) -> None:
    """A playbook that is suspended counts as silent."""
    name, due = owner.owner_name(playbook), 0.0
    while name and stopping.is_guarded() and owner.owner_name(playbook) == name:
        if time.monotonic() >= due and not owner.is_suspended(playbook):
            run = records.peek(sensor)
            every_s = min(run.sensor.experiment.recovery.restore_after, owner.LEASE_S) / _BEATS
            due = time.monotonic() + every_s
            # Where trials follow each other quickly, nothing needs to disturb them.
            if run.sensor.leases and time.time() - run.progress.heard > every_s:
                with suppress(OSError):
                    beat(run, shells, min(run.sensor.silence_s, max(every_s, _SHORTEST_CALL_S)))
        time.sleep(_LOOK_S)


def beat(run: SensorRun, shells: Mapping[str, Shell], seconds: float) -> None:
    """Renew each lease, and note the time unless a device may have put itself back."""
    assert run.heartbeat_file
    sensor, replies = run.sensor, []
    owner.renew_folder(sensor.folder.path.parents[1], owner.LEASE_S)
    for lease in sensor.leases.values():
        request = Request().add("heartbeat", lease.folder, lease.owner, lease.seconds)
        with suppress(Lost, FactorbenchError):
            replies += ask_each(shells[lease.host], [request], as_root=lease.as_root, seconds=seconds)
    # A lease that is gone after no silence was taken over. The beats then go on, so that it never passes for a lapse.
    has_lapsed = any("error" in reply for reply in replies) and run.was_silent
    if len(replies) == len(sensor.leases) and not has_lapsed:
        run.heartbeat_file.touch()
