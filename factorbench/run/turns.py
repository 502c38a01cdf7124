"""Where sensors wait for each other: for a shared generator port, and for a pool's next deal."""

import time
from collections.abc import Callable
from contextlib import suppress

from factorbench.run import stopping
from factorbench.run.records import Records
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun


def wait_for(records: Records, sensor: Sensor, other: str, is_in_the_way: Callable[[], bool], look_s: float) -> bool:
    """Wait for the sensor named `other`. False where that was given up, and a later task must try again.

    Under the linear strategy, or with fewer forks than sensors, its next task may need this one to end first.
    """
    while is_in_the_way():
        if not (sensor.turn.at_own_pace or records.is_in_a_task(other)):
            return False
        stopping.check()
        time.sleep(look_s)
    return True


def _holder(records: Records, sensor: Sensor) -> str:
    """The lock outlives a task, so it is a link that names its holder."""
    try:
        return str(records.file(sensor.turn.port, "turn").readlink())
    except FileNotFoundError:
        return ""


def take_port(records: Records, sensor: Sensor) -> bool:
    """False where the sensor must sit this pass out."""
    while sensor.turn.port:
        with suppress(FileExistsError):
            records.file(sensor.turn.port, "turn").symlink_to(sensor.name)
        holder = _holder(records, sensor)
        if holder == sensor.name:
            break
        if holder and not _wait_for_port(records, sensor, holder):
            return False
    return True


def _wait_for_port(records: Records, sensor: Sensor, holder: str) -> bool:
    return wait_for(records, sensor, holder, lambda: _holder(records, sensor) == holder, stopping.TICK_S)


def free_port(records: Records, run: SensorRun) -> None:
    """Give it up, unless the sensor still needs it."""
    sensor, progress = run.sensor, run.progress
    is_needed = progress.current and (run.attempt or progress.meter_folder or sensor.turn.lasts_a_setup)
    if sensor.turn.port and not is_needed and _holder(records, sensor) == sensor.name:
        records.file(sensor.turn.port, "turn").unlink()
