from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.preflight.opening import open_run, supporting_devices

DOCUMENTATION = """
module: open_run
short_description: Resume the unfinished run, or start a new one
description:
  - Locks the experiment's results folder, and gives each sensor its folder in the run.
  - Returns the generators and routers that the run will use.
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    def perform(self) -> Result:
        definition = self.definition()
        definition.read()
        with self.memory.runs(self.sensors) as runs:
            self.lines.append(open_run(runs, definition))
        wirings = [(run.sensor.wiring, supporting_devices(run.sensor.experiment)) for run in runs]
        return {"supports": sorted({getattr(wiring, device) for wiring, used in wirings for device in used})}
