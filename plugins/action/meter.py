from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.inner import metering
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: meter
short_description: End the polling of a sensor's meter
description:
  - It is still polled if a trial was cut short.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    RUNS_WHEN_STOPPING = True

    def act(self, run: SensorRun) -> None:
        metering.end(run, self.shell)
