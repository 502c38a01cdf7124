from typing import ClassVar

from ansible_collections.factorbench.bench.plugins.plugin_utils.connection import Connection
from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.device.agent import Shell
from factorbench.run import heartbeat

DOCUMENTATION = """
module: keep_alive
short_description: Start a sensor's heartbeat
description:
  - Called in one loop for the sensor and its other devices, to collect the way to each. The last call starts it.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True
    _shells: ClassVar[dict[str, Shell]] = {}

    def perform(self) -> None:
        self._shells[self.delegate_to or self.host] = Connection(self).call
        if self.variables["ansible_loop"]["last"]:
            heartbeat.start(self.records, self.host, self._shells)
