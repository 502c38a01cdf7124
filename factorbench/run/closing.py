"""After a fault, and after the last trial: get a sensor back, put every device back, and report."""

import subprocess
import sys
from collections.abc import Sequence

from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.fields import as_text
from factorbench.jobs import TrialFailed
from factorbench.report.host import write_host
from factorbench.run import owner, seats, setups
from factorbench.run.agent import Lost, Request, Shell, ask
from factorbench.run.state import Sensor

_RESTORE_LATER = "Run playbooks/restore.yml once it is back; the next run does that too."


def recover(sensor: Sensor, shell: Shell) -> None:
    what = f"{sensor.lost}, under {' '.join(f'{k}={as_text(v)}' for k, v in sensor.held.items())}"
    try:
        setups.await_sensor(sensor, shell)
        ask(shell, sensor.seat, Request(sensor.seat, with_interface=False).add("clear_trial"), sensor.silence_s)
    except (Lost, TrialFailed) as error:
        sensor.put_aside(f"{what}; {error.args[-1]}")
        sensor.lost = what
    else:
        sensor.note(f"At trial {sensor.trials} {what}. It came back.")
        sensor.lost = None


def release(sensor: Sensor, shell: Shell, device: Device) -> None:
    """Put a device back as it was found, and unlock it."""
    seat = sensor.seats[device]
    what = seats.title(device, seat)
    if device == "sensor" and sensor.lost:
        sensor.troubles.append(f"{what} may still hold the last trial's settings. {_RESTORE_LATER}")
        return
    try:
        if device == "sensor" and setups.needs_reboot(sensor) and sensor.announced:
            request = Request(seat, with_interface=False).add("allow_reboot").add("restore_settings")
            setups.call_through_reboot(sensor, shell, request)
            setups.reboot(sensor, shell)
        reply = seats.leave(shell, seat, sensor.silence_s)
    except (Lost, TrialFailed) as error:
        sensor.troubles.append(f"{what} could not be put back: {error.args[-1]}. {_RESTORE_LATER}")
    except FactorbenchError:
        # The seat is no longer ours: a sensor that shares the port gave it up, or another run restored it.
        return
    else:
        sensor.troubles += seats.unrestored(reply, what)


def finish(sensors: Sequence[Sensor], lines: list[str]) -> None:
    """Write the logs and the report. Raises when a sensor has no verdict or is not as it was found."""
    run = sensors[0].folder.path.parent
    problems = []
    try:
        for sensor in sensors:
            for trouble in sensor.troubles:
                sensor.note(trouble)
            lines += ("", write_host(sensor.folder))
            if not sensor.done:
                problems.append(f"{sensor.name} has no verdict: {sensor.set_aside or 'the run was stopped'}")
            elif not any(row["status"] == "ok" for row in sensor.folder.trials_table.rows()):
                problems.append(f"{sensor.name}: every trial failed. See {sensor.folder.path / 'final.log'}")
            problems += map(sensor.public, sensor.troubles)
        # Ansible's workers are daemons, which may not have the child processes that draw the plots.
        report = subprocess.run(
            [sys.executable, "-P", "-m", "factorbench", "report", run], capture_output=True, text=True, check=False
        )
        if report.returncode:
            problems.append(f"The report was not written: {report.stderr.strip()[-500:]}")
        lines += ("", f"Logs and report.html: {run}")
        for sensor in sensors:
            sensor.update_status(finished=sensor.done)
    finally:
        owner.unlock_folder(run.parent)
    if problems:
        resume = [] if all(sensor.done for sensor in sensors) else ["The same command resumes this run."]
        raise FactorbenchError("\n".join([*problems, *resume]))
