from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep, Result

from factorbench.run.state import SensorRun, Status
from factorbench.run.teardown import recovering

DOCUMENTATION = """
module: recover
short_description: Wait for a lost sensor
description:
  - Waits within C(recovery.wait), or only briefly where a power cycle is still to be tried.
  - Returns the sensor's C(status).
options:
  power_cycled: {type: bool, description: "Its power cycle has just been run."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def act(self, run: SensorRun) -> None:
        if run.progress.status is Status.LOST:
            recovering.recover(run, self.shell, power_cycled=self.arguments.get("power_cycled", False))

    def result(self, run: SensorRun) -> Result:
        return {"status": run.progress.status.value}
