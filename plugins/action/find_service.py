from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run import suggesting

DOCUMENTATION = """
module: find_service
short_description: Find the unit under which a sensor runs Suricata
description:
  - With no options it returns the `unit`, or an empty text.
  - Given the unit, it returns it as `service` if its owner has agreed to have it stopped, and fails if nobody has said.
options:
  unit: {type: str, description: "The unit that was found."}
  flag: {type: raw, description: "What suggest_stop_service says, if anything."}
  answer: {type: str, description: "What was typed at the prompt."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> Result:
        if "unit" not in self.arguments:
            return {"unit": suggesting.running_unit(self.host, self.shell)}
        unit, flag, answer = (self.arguments.get(name) for name in ("unit", "flag", "answer"))
        return {"service": unit if unit and suggesting.may_stop(str(unit), flag, str(answer)) else ""}
