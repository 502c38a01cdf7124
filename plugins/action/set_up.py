from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep, Result

from factorbench.run import pool, turns
from factorbench.run.inner import offline, overload, recording
from factorbench.run.middle import reboots, setups, user_tasks
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: set_up
short_description: Put the next treatment on a sensor
description:
  - Resets it, applies controls and factors, and reads them back. A set-up that has trials left stays in place.
  - Where the workload has options that it has not had before, it reads a capture offline, to tell what it sees.
  - Returns the user's tasks that are still to run, and a pass for each trial.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    _is_new = False

    def perform(self) -> Result:
        pool.await_hand(self.records, self.host, self.sensors)
        return super().perform()

    def act(self, run: SensorRun) -> None:
        if not run.is_measuring or run.progress.current or not run.progress.queue:
            return
        if run.sensor.turn.lasts_a_setup and not turns.take_port(self.records, run.sensor):
            return
        self._is_new = True
        # Another board of its pool may have found the load, and a sensor that was taken again has forgotten it.
        overload.settle(run)
        setups.begin(run)
        with recording.failing_the_trial(run, ends_setup=True):
            setups.set_up(run, self.shell)
            if reboots.needs_reboot(run.sensor) and not user_tasks.to_apply(run, before_reboot=True):
                setups.reboot_and_apply(run, self.shell)
            offline.look(run, self.shell)

    def result(self, run: SensorRun) -> Result:
        return {
            "needs_recovery": run.awaits_recovery,
            "before_reboot": user_tasks.to_apply(run, before_reboot=True) if self._is_new else [],
            "tasks": user_tasks.to_apply(run) if self._is_new else [],
            "passes": list(range(setups.passes(run))),
        }
