"""Ask the planner for a sensor's next set-ups, or write its verdict."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, SensorStep

from factorbench.run import rounds
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        if sensor.active:
            rounds.plan(sensor)

    def answer(self, sensor: Sensor) -> Result:
        return {"slots": list(range(len(sensor.queue))) if sensor.active else []}
