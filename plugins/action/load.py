from ansible.utils.display import Display
from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.middle import user_tasks
from factorbench.run.preflight import opening
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: load
short_description: Read and check a sensor's experiment
description:
  - Lays the experiment file over the sensor's variables. Touches no device.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> Result:
        definition = self.definition()
        sensor = opening.load(definition, self.owner)
        for warning in definition.warnings():
            Display().warning(warning)
        self.memory.add(SensorRun(sensor))
        hosts = {"generator": sensor.wiring.generator, "router": sensor.wiring.router}
        return {
            "supports": [{"device": d, "host": hosts[d]} for d in opening.supporting_devices(sensor.experiment)],
            "meters": [sensor.experiment.meter.on] if sensor.experiment.meter else [],
            "power_cycle": str(sensor.experiment.recovery.power_cycle or ""),
            # For each of the user's own tasks, so that one on a hung device cannot hold up the run.
            "task_timeout": round(sensor.experiment.recovery.wait + sensor.silence_s) + 1,
            "ansible_facts": definition.user_variables() if user_tasks.has_any(sensor) else {},
        }
