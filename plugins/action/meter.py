from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

from factorbench.run import turns
from factorbench.run.inner import metering
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: meter
short_description: Start or read a sensor's meter
description:
  - Reading it ends the polling, and records the trial.
options:
  step: {type: str, description: "C(start) or C(read)."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def act(self, run: SensorRun) -> None:
        if self.arguments["step"] == "read":
            metering.finish(run, self.shell)
        elif run.progress.current and turns.take_port(self.records, run.sensor):
            metering.start(run, self.shell)
