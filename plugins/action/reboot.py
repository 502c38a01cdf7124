from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

DOCUMENTATION = """
module: reboot
short_description: Reboot the sensors whose set-up waited for the user's tasks
description:
  - Then applies and reads back what a reboot forgets.
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(LoopStep):
    pass
