"""Put the treatment in `slot` on a sensor. With no slot, go on with it by the reboot that it needs."""

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, SensorStep

from factorbench.run import recording, setups, user_tasks
from factorbench.run.state import Sensor


class ActionModule(SensorStep):
    def act(self, sensor: Sensor) -> None:
        if sensor.active and "slot" in self.arguments:
            setups.begin(sensor, self.arguments["slot"])
            # A run that was killed just after a search's last trial has its answer already.
            recording.conclude_search(sensor)
        if sensor.visit:
            with recording.failing_the_trial(sensor, ends_setup=True):
                (setups.set_up if "slot" in self.arguments else setups.reboot_and_apply)(sensor, self.shell)

    def answer(self, sensor: Sensor) -> Result:
        reboots = sensor.visit is not None and setups.needs_reboot(sensor)
        return {
            "reboots": reboots,
            "tasks_before_reboot": user_tasks.to_apply(sensor, before_reboot=True) if reboots else [],
            "tasks": user_tasks.to_apply(sensor),
            "passes": list(range(setups.passes(sensor))),
            "lost": bool(sensor.lost and sensor.active),
        }
