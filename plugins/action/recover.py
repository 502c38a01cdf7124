from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

DOCUMENTATION = """
module: recover
short_description: List the sensors that need a power cycle, or must be taken again
description:
  - Those whose power has been cycled are first waited for, within C(recovery.wait).
options:
  power_cycled: {type: list, description: "The sensors whose power cycle has just been run."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(LoopStep):
    pass
