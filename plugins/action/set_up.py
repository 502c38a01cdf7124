from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

DOCUMENTATION = """
module: set_up
short_description: Put each sensor's next treatment on it
description:
  - Resets it, applies controls and factors, and reads them back. Returns the user's tasks that are still to run.
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(LoopStep):
    pass
