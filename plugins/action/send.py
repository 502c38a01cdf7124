from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

from factorbench.run.inner import sending

DOCUMENTATION = """
module: send
short_description: Start a trial's traffic, or gather its counts
description:
  - Sets a router, or starts a generator, for every sensor that it serves.
options:
  device: {type: str, description: "C(sensor), C(generator) or C(router)."}
  host: {type: str, description: "The inventory's name for that device."}
  gather: {type: bool, description: "Instead, wait for a generator's traffic to end, or read a router's counters."}
  wait: {type: bool, description: "Also wait for the traffic to end."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(Step):
    def perform(self) -> None:
        host, gather = self.arguments["host"], self.arguments["gather"]
        with self.all_runs() as runs:
            if self.arguments["device"] == "router":
                (sending.read_router if gather else sending.set_router)(runs, self.shell, host)
            elif gather:
                sending.await_traffic(runs, self.shell, host)
            else:
                sending.send(runs, self.shell, host, wait=self.arguments["wait"])
