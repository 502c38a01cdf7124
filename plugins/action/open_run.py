"""Lock the results folder, and find the run to resume or start. Runs once for all sensors."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.opening import open_run


class ActionModule(Step):
    def perform(self) -> None:
        definition = self.definition()
        definition.read()
        with self.all_sensors() as sensors:
            self.lines.append(open_run(sensors, definition))
