from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.teardown import restoring

DOCUMENTATION = """
module: restore
short_description: Put a device back outside a run
description:
  - Works from the record on the device, and returns the user's tasks that remain to be run.
options:
  wiring: {type: bool, description: "Only name the sensor's devices."}
  device: {type: str, description: "C(sensor), C(generator) or C(router)."}
  force: {type: bool, description: "Take it even from a run that may be alive."}
  undone: {type: list, description: "The user's tasks that have been run since the last call."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> Result:
        definition = self.definition()
        if self.arguments.get("wiring"):
            return {"devices": restoring.devices(definition), "ansible_facts": restoring.user_variables(definition)}
        host = restoring.Maintenance(self.shell, definition, self.owner, self.is_local, self.lines)
        result = host.restore(self.arguments["device"], self.arguments.get("undone"), force=self.arguments["force"])
        tasks = [task | {"host": self.delegate_to or self.host, "then": "forget"} for task in result["tasks"]]
        return result | {"tasks": tasks}
