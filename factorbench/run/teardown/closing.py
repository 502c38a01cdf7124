"""After the last trial, or a signal: put every device back, and report."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from factorbench.device import leases, owner
from factorbench.device.agent import Lost, Request, Shell, Taken
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Device
from factorbench.jobs import TrialFailed
from factorbench.report.host import write_host
from factorbench.run.inner.backoff import has_result
from factorbench.run.middle import reboots
from factorbench.run.state import SensorRun

_RESTORE_LATER = "Run playbooks/restore.yml once it is back; the next run does that too."
_LAST_CALL_S = 10


def release(run: SensorRun, shell: Shell, device: Device) -> None:
    """Put a device back as it was found, and unlock it."""
    sensor, progress = run.sensor, run.progress
    lease = sensor.leases[device]
    what = leases.title(device, lease)
    try:
        # It may have been away for hours. This finds out sooner than a request that is given time to restore.
        if progress.set_aside or not progress.done:
            is_lost = progress.is_out_of_reach and device == "sensor"
            leases.probe(shell, "sensor", min(sensor.silence_s, _LAST_CALL_S) if is_lost else sensor.silence_s)
        try:
            if device == "sensor" and reboots.needs_reboot(sensor) and progress.pace.began:
                request = Request().add("resume", lease.folder, lease.owner, lease.seconds)
                reboots.call_through_reboot(sensor, shell, request.add("allow_reboot").add("restore_settings"))
                reboots.reboot(sensor, shell)
            reply = leases.leave(shell, lease, sensor.silence_s)
        except Taken:
            # A sensor that shares the port gave it up, or it has put itself back.
            if not leases.claim_lapsed(shell, lease, what, sensor.silence_s):
                return
            reply = leases.leave(shell, lease, sensor.silence_s)
    except Taken:
        return
    except (Lost, TrialFailed, FactorbenchError) as error:
        progress.troubles.append(f"{what} could not be put back: {error.args[-1].rstrip('.')}. {_RESTORE_LATER}")
    else:
        progress.troubles += leases.unrestored(reply, what)
        for line in leases.spared(reply, what):
            # It is shown even if the log cannot be written, and other devices are still to be put back.
            with suppress(OSError):
                run.journal.note(line)


def finish_stopped(runs: Sequence[SensorRun]) -> None:
    """After a signal. Raises, to say how the devices are."""
    with suppress(OSError):
        owner.unlock_folder(runs[0].sensor.folder.path.parents[1])
    troubles = [run.sensor.public(trouble) for run in runs for trouble in run.progress.troubles]
    said = dict.fromkeys(troubles or ["What it changed has been put back."])
    raise FactorbenchError("\n".join([*said, "The same command resumes the run."]))


def finish(runs: Sequence[SensorRun], lines: list[str]) -> None:
    """Write the logs and the report. Raises when a sensor has no verdict or is not as it was found."""
    folder = runs[0].sensor.folder.path.parent
    problems = [run.sensor.public(trouble) for run in runs for trouble in run.progress.troubles]
    try:
        for run in runs:
            sensor, progress = run.sensor, run.progress
            for trouble in progress.troubles:
                run.journal.note(trouble)
            if not (sensor.folder.verdict_file.exists() or progress.done):
                problems.append(f"{sensor.name} has no verdict: {progress.set_aside or 'the run was stopped'}")
            elif progress.set_aside:
                problems.append(f"{sensor.name} was set aside: {progress.set_aside}")
        for run in {run.sensor.folder: run for run in runs}.values():
            sensor, progress = run.sensor, run.progress
            try:
                lines += ("", write_host(sensor.folder))
                if progress.done and sensor.folder.verdict_file.exists() and not has_result(sensor):
                    problems.append(f"{sensor.folder_name}: every trial failed. See {sensor.folder.path / 'final.log'}")
            except FactorbenchError as error:
                problems.append(str(error))
        # Ansible's workers are daemons, which may not have the child processes that draw the plots.
        report = subprocess.run(
            [sys.executable, "-P", "-m", "factorbench", "report", folder], capture_output=True, text=True, check=False
        )
        if report.returncode:
            problems.append(f"The report was not written: {report.stderr.strip()[-500:]}")
        lines += ("", f"Logs and report.html: {folder}")
        for run in runs:
            run.journal.update_status(finished=_is_finished(run, runs) and not report.returncode)
        resumes = bool(report.returncode) or not all(_is_finished(run, runs) for run in runs)
    except OSError as error:
        problems.append(f"The control host could not write the logs in {folder}: {error.strerror}. Mend that.")
        resumes = True
    finally:
        with suppress(OSError):
            owner.unlock_folder(folder.parent)
    if problems:
        raise FactorbenchError("\n".join(dict.fromkeys(problems + ["The same command resumes this run."] * resumes)))


def _is_finished(run: SensorRun, runs: Sequence[SensorRun]) -> bool:
    """One that is not as it was found stays in the run, so that the same command puts it back."""
    pool = [other.progress for other in runs if other.sensor.folder == run.sensor.folder]
    return any(each.done for each in pool) and not any(each.troubles for each in pool)
