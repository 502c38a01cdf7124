from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.production import preparing

DOCUMENTATION = """
module: lasting
short_description: Make or undo a change of prepare.yml that outlasts a run
description:
  - Records the old state on the device first. With C(--check) it is skipped.
options:
  change: {type: str, description: "C(key), C(profile) or C(undo)."}
  values: {type: list, description: "The user and the public key; or the nvpmodel mode and the soft limit."}
  root: {type: str, description: "A folder that stands for the device's root."}
  sudo: {type: bool, description: "The login user is not root."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    CAN_CHECK = True

    def perform(self) -> Result:
        if self.check_mode:
            return {"skipped": True}
        given = self.arguments
        values, root = given.get("values", ()), given.get("root", "")
        return preparing.change(self.shell, self.host, given["change"], values, root, as_root=bool(given["sudo"]))
