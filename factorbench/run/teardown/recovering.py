"""Wait for a lost sensor, and end what its last trial left running."""

from factorbench.device.agent import Lost, Request, Shell, Taken, ask
from factorbench.device.leases import RESTORE_S
from factorbench.jobs import TrialFailed
from factorbench.run import device_state
from factorbench.run.middle import reboots
from factorbench.run.state import SensorRun, Status


def recover(run: SensorRun, shell: Shell, *, power_cycled: bool) -> None:
    """Before a power cycle the wait is short, and a sensor that stays away is still `LOST` after it."""
    sensor, progress, what = run.sensor, run.progress, run.progress.reason
    lease, recovery = sensor.lease, sensor.experiment.recovery
    last_chance = power_cycled or not recovery.power_cycle
    try:
        reboots.await_device(sensor, shell, wait=recovery.wait if last_chance else min(recovery.wait, sensor.silence_s))
        resume = Request().add("resume", lease.folder, lease.owner, lease.seconds)
        ask(shell, lease, resume, sensor.silence_s + RESTORE_S)
        reboots.await_boot(sensor, shell)
        # An unattended upgrade may be why it was away.
        device_state.confirm(sensor, shell)
    except Taken:
        if not run.note_lapse():
            raise
    except (Lost, TrialFailed) as error:
        if last_chance:
            run.put_aside(f"{what}; {error.args[-1]}", Status.GONE)
        else:
            run.journal.note(f"At trial {progress.trials} {what}. The power cycle was run.")
        return
    run.journal.note(f"At trial {progress.trials} {what}. It came back.")
    if progress.status is Status.LOST:
        progress.status = Status.MEASURING
