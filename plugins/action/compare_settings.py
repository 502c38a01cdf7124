from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: compare_settings
short_description: Compare a sensor's settings with a verdict's
description:
  - Notes each advised setting that the sensor lacks. Only C(verify) runs it.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    def act(self, run: SensorRun) -> None:
        if run.active and (verified := self.verified()):
            from factorbench.run.production.verifying import compare_settings

            compare_settings(run, self.shell, verified)
