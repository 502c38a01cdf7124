"""Take the sensor, or with `device` its generator's or router's port, and check that it can do its part."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run import claiming
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        if not sensor.active:
            return
        if device := self.arguments.get("device"):
            claiming.claim_support(sensor, self.shell, device)
        else:
            claiming.claim_sensor(sensor, self.shell, self.definition(), local=self.is_local)
