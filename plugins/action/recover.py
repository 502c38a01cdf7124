from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

DOCUMENTATION = """
module: recover
short_description: Wait for the lost sensors
description:
  - Waits within C(recovery.wait), and ends what their last trial left running.
options:
  power_cycled: {type: list, description: "Wait for these instead, whose power cycle has just been run."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(LoopStep):
    pass
