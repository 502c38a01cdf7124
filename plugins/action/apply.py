"""Put a verdict's settings on a sensor for good. Returns the user's tasks that remain to be run."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run import restoring


class ActionModule(Step):
    def perform(self) -> Result:
        errand = restoring.Errand(self.shell, self.definition(), self.owner, self.is_local, self.lines)
        return errand.apply(self.arguments["settings"])
