import os
from typing import ClassVar

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.device.agent import Shell
from factorbench.run import heartbeat, stopping

DOCUMENTATION = """
module: keep_alive
short_description: Start the run's heartbeat, and have a signal put the devices back
description:
  - Called for each host in one loop, in which it collects the way to each. The last call starts the heartbeat.
options:
  hosts: {type: list, description: "All the hosts of that loop."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    RUNS_WHEN_STOPPING = True
    _shells: ClassVar[dict[str, Shell]] = {}

    def perform(self) -> None:
        self._shells[self.delegate_to or self.host] = self.call
        if len(self._shells) < len(self.arguments["hosts"]):
            return
        stopping.guard()
        playbook = os.getppid()
        if os.fork() == 0:
            try:
                heartbeat.beat(self.memory, self.sensors, self._shells, playbook)
            finally:
                os._exit(0)
