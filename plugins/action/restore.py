"""Put a device back from the record on it. With `wiring`, only name the sensor's devices."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run import restoring


class ActionModule(Step):
    def perform(self) -> Result:
        if self.arguments.get("wiring"):
            definition = self.definition()
            return {"devices": restoring.devices(definition), "ansible_facts": restoring.user_variables(definition)}
        errand = restoring.Errand(self.shell, self.definition(), self.owner, self.is_local, self.lines)
        return errand.restore(self.arguments["device"], self.arguments.get("undone"), force=self.arguments["force"])
