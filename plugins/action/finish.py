"""Write the logs and the report, and fail if a sensor has no verdict. Runs once for all sensors."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.closing import finish


class ActionModule(Step):
    def perform(self) -> None:
        with self.all_sensors() as sensors:
            finish(sensors, self.lines)
