from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

DOCUMENTATION = """
module: plan
short_description: Plan each sensor's or pool's next round
description:
  - Returns a slot for each set-up to measure, and none once every verdict is written.
options:
  soaking: {type: bool, description: "Every sensor has its verdict, so the soak may begin."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(LoopStep):
    pass
