"""Give turns to sensors that share a generator port. Runs once for all sensors."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.schedule import schedule


class ActionModule(Step):
    def perform(self) -> Result:
        with self.all_sensors() as sensors:
            return schedule(sensors)
