from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.preflight.schedule import schedule

DOCUMENTATION = """
module: schedule
short_description: Give turns to sensors that share a generator port
description:
  - Also works out how long a started workload may have to wait for the others.
options:
  free: {type: bool, description: "The loops will run under the free strategy."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    def perform(self) -> None:
        with self.records.runs(self.sensors) as runs:
            schedule(runs, is_free=self.arguments["free"], forks=self.variables["ansible_forks"])
