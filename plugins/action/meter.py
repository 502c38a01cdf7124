from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.inner import metering, trials
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: meter
short_description: Poll a sensor's meter through a trial
description:
  - Before the trial it starts the polling. After it, it adds the readings to the samples and records the trial.
options:
  inner_pass: {type: int, description: "Before the trial, the pass of the inner loop."}
  closing: {type: bool, description: "The run is over. End the polling, if a trial was cut short."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    def tick(self) -> None:
        if not self.arguments.get("closing"):
            super().tick()

    def act(self, run: SensorRun) -> None:
        if "inner_pass" not in self.arguments:
            metering.finish(run, self.shell)
        elif trials.has_turn(run, self.arguments["inner_pass"]):
            # That of a trial which went on in the background.
            metering.finish(run, self.shell)
            metering.start(run, self.shell)
