"""Wait for a generator's traffic to end, or read a router's counters. Runs once for all sensors."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run import sending


class ActionModule(Step):
    def perform(self) -> None:
        gather = sending.read_router if self.arguments["device"] == "router" else sending.await_traffic
        with self.all_sensors() as sensors:
            gather(sensors, self.shell, self.arguments["host"])
