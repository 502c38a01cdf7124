from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.pool import plan_pools

DOCUMENTATION = """
module: deal
short_description: Plan each pool's next round
description:
  - Deals the round's set-ups among the pool's sensors.
options:
  soaking: {type: bool, description: "Every sensor has its verdict, so the soak may begin."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> None:
        with self.all_runs() as runs:
            plan_pools(runs, soaking=self.arguments["soaking"])
