from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: recover
short_description: Wait for a lost sensor
description:
  - Waits within C(recovery.wait), and ends what its last trial left running.
options:
  power_cycled: {type: bool, description: "The user's power cycle has just been run."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    def act(self, run: SensorRun) -> None:
        if run.active and run.progress.lost:
            self.recover(run, power_cycled=self.arguments["power_cycled"])
