from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run import stopping
from factorbench.run.preflight.opening import open_run

DOCUMENTATION = """
module: open_run
short_description: Resume the unfinished run, or start a new one
description:
  - Locks the experiment's results folder, and gives each sensor its folder in the run.
  - Returns the names of the sensors.
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    def perform(self) -> Result:
        definition = self.definition()
        definition.read()
        sensors = list(map(str, self.variables["ansible_play_batch"]))
        with self.records.runs(sensors) as runs:
            self.lines.append(open_run(runs, definition))
            stopping.guard()
        return {"sensors": sensors}
