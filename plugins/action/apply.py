from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.errors import FactorbenchError
from factorbench.experiment.parsing import parse_controls
from factorbench.run.production.advised import advised
from factorbench.run.production.applying import Applying
from factorbench.run.production.stored import StoredRun, restored_settings
from factorbench.run.teardown import restoring

DOCUMENTATION = """
module: apply
short_description: Put a verdict's settings on a sensor, or take them back
description:
  - Applies all of them or none, reads them back, and returns the user's tasks that remain to be run.
options:
  settings: {type: list, description: "Controls, as in a verdict's settings/vars.yml."}
  workload: {type: dict, description: "The workload's advised options, which are only listed."}
  condition: {type: int, description: "Which verdict in C(apply_folder) the settings are of."}
  persist: {type: bool, description: "Also have each boot set them."}
  undo: {type: bool, description: "Put back what was there before any apply."}
  gave_way: {type: bool, description: "The settings are of a verdict whose soak gave way, and are refused."}
  force: {type: bool, description: "Apply them all the same."}
  task: {type: dict, description: "Only act on a reading of this entry of the returned C(tasks)."}
  current: {type: raw, description: "That reading."}
  failure: {type: str, description: "Why its tasks failed, if they did."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    CAN_CHECK = True

    def perform(self) -> Result:
        given, definition = self.arguments, self.definition()
        if "apply_folder" in self.variables:
            definition = StoredRun(self.variables, self.loader, self.templar, "apply_folder")
        restoring.read_if_there(definition)
        entries, secret = restored_settings(given.get("settings") or (), definition, self.lines)
        controls = parse_controls(entries, "factorbench_settings")
        sensor = Applying(
            self.shell, definition, self.owner, self.is_local, self.lines, controls, self.check_mode, secret
        )
        if "task" in given:
            if given.get("failure"):
                raise FactorbenchError(f"{self.host}: the tasks of {given['task']['apply']} failed: {given['failure']}")
            sensor.note_task(given["task"], given["current"], given["task"]["then"])
            return {}
        if given.get("undo") and given.get("persist"):
            raise FactorbenchError("apply_persist and apply_undo exclude each other. Give one.")
        if not given.get("undo") and given.get("settings") is None:
            raise FactorbenchError("There are no factorbench_settings. Add -e @HOST_FOLDER/settings/vars.yml.")
        if given.get("gave_way") and not (given.get("undo") or given.get("force")):
            raise FactorbenchError(
                "This verdict was not sustained: its advice gave way in the soak, as final.log tells. Nothing was "
                "changed. To apply it all the same, add --force, or -e apply_force=true to the playbook."
            )
        persist = bool(given.get("persist"))
        if given.get("undo"):
            result = sensor.undo()
        else:
            stored = (
                advised(definition.folder, int(given.get("condition", 1)))
                if isinstance(definition, StoredRun)
                else None
            )
            result = sensor.apply(given.get("workload"), persist=persist, advised=stored)
        steps = ["forget"] if given.get("undo") else ["save", "compare"]
        tasks = [task | {"host": self.host, "then": step} for task in result["tasks"] for step in steps]
        return result | {"tasks": tasks, "ansible_facts": restoring.user_variables(definition) if tasks else {}}
