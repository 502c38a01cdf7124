"""Set a router, or start a generator, for every sensor that it serves. Runs once for all sensors."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run import sending


class ActionModule(Step):
    def perform(self) -> None:
        with self.all_sensors() as sensors:
            if self.arguments["device"] == "router":
                sending.set_router(sensors, self.shell, self.arguments["host"])
            else:
                sending.send(sensors, self.shell, self.arguments["host"], wait=self.arguments["wait"])
