"""Put back and unlock the sensor, or with `device` its generator's or router's port."""

from contextlib import suppress

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run import closing


class ActionModule(Step):
    def perform(self) -> None:
        device = self.arguments.get("device", "sensor")
        # A full disk on the control host must not keep the next device from being put back.
        with suppress(OSError), self.memory.sensors([self.host], self.lines) as (sensor,):
            if device in sensor.seats:
                closing.release(sensor, self.shell, device)
