from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

from factorbench.run.inner import sending
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: send
short_description: Send a trial's traffic
description:
  - Sets the generator's port, waits until the traffic has ended, and checks its count and its rate.
options:
  step: {type: str, description: "C(send) on the generator. C(set_router) before it, and C(read_router) after."}
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def act(self, run: SensorRun) -> None:
        attempt, step = run.attempt, self.arguments["step"]
        if attempt is None or attempt.failure:
            return
        with sending.failing_the_attempt(run, attempt, self.shell, "generator" if step == "send" else "router"):
            if step == "set_router":
                sending.set_router(run, attempt, self.shell)
            elif step == "read_router":
                sending.read_router(run, attempt, self.shell)
            else:
                sending.send(run, attempt, self.shell, has_own_session=self.transport == "ssh")
