from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

from factorbench.run.inner import recording
from factorbench.run.middle import setups
from factorbench.run.state import SensorRun

DOCUMENTATION = """
module: reboot
short_description: Reboot a sensor whose set-up waited for the user's tasks
description:
  - Then applies and reads back what a reboot forgets.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(LoopStep):
    def act(self, run: SensorRun) -> None:
        if run.progress.current:
            with recording.failing_the_trial(run, ends_setup=True):
                setups.reboot_and_apply(run, self.shell)
