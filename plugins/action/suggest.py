from pathlib import Path

from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.ansible_internals import password_flags
from factorbench.run import suggesting

DOCUMENTATION = """
module: suggest
short_description: Write an experiment that suits a sensor
description:
  - Before the survey it checks the request and returns the survey's file. After it, it writes the experiment.
options:
  workload: {type: str, description: "The type of workload."}
  output: {type: str, description: "The file to write."}
  surveyed: {type: bool, description: "The survey has been run."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> Result:
        output = Path(self.arguments["output"]).expanduser().absolute()
        if not self.arguments.get("surveyed"):
            suggesting.check(list(self.variables["ansible_play_hosts_all"]), self.arguments["workload"], output)
            return {"survey": str(suggesting.SURVEY)}
        inventories = (word for path in self.variables["ansible_inventory_sources"] for word in ("-i", path))
        with self.records.run(self.host) as run:
            suggesting.write(run, self.shell, output, [*inventories, *password_flags()])
        return {"changed": True}
