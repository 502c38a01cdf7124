"""Put a device back from the record on it. With `wiring`, only name the sensor's devices."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run import restoring


class ActionModule(Step):
    def perform(self) -> Result:
        if self.arguments.get("wiring"):
            return {"devices": restoring.devices(self.definition())}
        errand = restoring.Errand(self.shell, self.definition(), self.owner, self.is_local, self.lines)
        return errand.restore(self.arguments["device"], self.arguments.get("undone"))
