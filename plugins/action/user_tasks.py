"""List the user's tasks to run before the first trial (`stage: opening`) or after the last."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run import user_tasks


class ActionModule(Step):
    def perform(self) -> Result:
        sensor = self.memory.recall(self.host)
        opening = self.arguments["stage"] == "opening"
        saves = user_tasks.to_save(sensor) if opening else []
        return {"tasks": user_tasks.to_restore(sensor, opening=opening) + saves}
