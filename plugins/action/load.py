from ansible.utils.display import Display
from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.errors import FactorbenchError
from factorbench.run.middle import user_tasks
from factorbench.run.preflight import opening
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: load
short_description: Read and check a sensor's experiment
description:
  - Lays the experiment file over the sensor's variables. Changes no device.
  - Where there is a run to resume or extend, reads whether the sensor has been upgraded since.
extends_documentation_fragment: factorbench.bench.step
"""

_SENDING = (("set_router", "router"), ("send", "generator"), ("read_router", "router"))


class ActionModule(Step):
    def perform(self) -> Result:
        self._refuse_free_strategy()
        definition = self.definition()
        sensor = opening.load(definition, self.owner)
        for warning in definition.warnings():
            Display().warning(warning)
        opening.look_at_device(sensor, definition, self.shell, local=self.is_local)
        self.records.add(SensorRun(sensor))
        hosts = {"generator": sensor.wiring.generator, "router": sensor.wiring.router}
        supports = opening.supporting_devices(sensor.experiment)
        return {
            "supports": [{"device": device, "host": hosts[device]} for device in supports],
            "sending": [{"step": step, "host": hosts[device]} for step, device in _SENDING if device in supports],
            "meter": sensor.experiment.meter.on if sensor.experiment.meter else "",
            "power_cycle": str(sensor.experiment.recovery.power_cycle or ""),
            # For each of the user's own tasks, so that one on a hung device cannot hold up the run.
            "task_timeout": round(sensor.experiment.recovery.wait + sensor.silence_s) + 1,
            "ansible_facts": definition.user_variables() if user_tasks.has_any(sensor) else {},
        }

    def _refuse_free_strategy(self) -> None:
        """Devices are taken and put back in step, so that no sensor takes another's level for an original."""
        if self.strategy.endswith(("free", "host_pinned")) and len(self.variables["ansible_play_batch"]) > 1:
            raise FactorbenchError(
                f"strategy: {self.strategy}: this role needs the linear strategy to open a run on several sensors. "
                "Remove the keyword, or import the playbook factorbench.bench.benchmark, in which each sensor "
                "measures at its own pace."
            )
