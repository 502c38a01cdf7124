from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.inner import recording, trials
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: start
short_description: Start a trial on a sensor
description:
  - Starts the workload, waits until it is ready, and starts sampling.
options:
  inner_pass: {type: int, description: "The pass of the inner loop, which says whose turn it is."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    STEPS_ASIDE = True

    def act(self, run: SensorRun) -> None:
        if trials.has_turn(run, self.arguments["inner_pass"]):
            with recording.failing_the_trial(run):
                trials.start(run, self.shell)
