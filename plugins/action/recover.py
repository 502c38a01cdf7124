"""Wait for a lost sensor within its limit, and set it aside if it does not come back."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, SensorStep

from factorbench.run import closing
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        if sensor.lost and sensor.active:
            closing.recover(sensor, self.shell, last_chance=self.arguments["last_chance"])

    def answer(self, sensor: Sensor) -> Result:
        return {"lost": bool(sensor.lost and sensor.active)}
