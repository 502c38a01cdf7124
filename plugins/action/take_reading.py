from ansible_collections.factorbench.bench.plugins.plugin_utils.step import SensorStep

from factorbench.run.inner import recording
from factorbench.run.middle import user_tasks
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: take_reading
short_description: Act on what the user's tasks read
description:
  - Saves it as the original, or checks it against the level that was applied.
options:
  setting: {type: dict, description: "An item from C(user_tasks) or C(set_up)."}
  current: {type: raw, description: "What the tasks read."}
  failure: {type: str, description: "Why they failed, if they did."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(SensorStep):
    def tick(self) -> None:
        if self.arguments["setting"]["then"] != "forget":
            super().tick()

    def act(self, run: SensorRun) -> None:
        item = self.arguments["setting"]
        reading = (item, self.arguments.get("current"), self.arguments.get("failure") or None)
        if item["then"] in ("save", "forget"):
            user_tasks.take_reading(run, self.shell, *reading)
        elif run.progress.current:
            with recording.failing_the_trial(run, ends_setup=True):
                user_tasks.take_reading(run, self.shell, *reading)
