from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, SensorStep

from factorbench.run.inner import recording
from factorbench.run.middle import setups, user_tasks
from factorbench.run.middle.reboots import needs_reboot
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: set_up
short_description: Put a treatment on a sensor
description:
  - Resets it, applies controls and factors, and reads them back.
options:
  slot: {type: int, description: "The set-up's place in the round. Without it, go on by the reboot it needs."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    STEPS_ASIDE = True

    def act(self, run: SensorRun) -> None:
        if run.active and "slot" in self.arguments:
            setups.begin(run)
        if run.progress.current:
            with recording.failing_the_trial(run, ends_setup=True):
                (setups.set_up if "slot" in self.arguments else setups.reboot_and_apply)(run, self.shell)

    def answer(self, run: SensorRun) -> Result:
        reboots = run.progress.current is not None and needs_reboot(run.sensor)
        return {
            "reboots": reboots,
            "tasks_before_reboot": user_tasks.to_apply(run, before_reboot=True) if reboots else [],
            "tasks": user_tasks.to_apply(run),
            "passes": list(range(setups.passes(run))),
        }
