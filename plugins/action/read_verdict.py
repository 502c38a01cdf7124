from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Step

# Loaded here, before Ansible forks for each later task.
import factorbench.run.production.verifying  # noqa: F401

DOCUMENTATION = """
module: read_verdict
short_description: Check that there is a verdict to verify
description:
  - Reads the stored run and the options of C(verify). Touches no device.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> None:
        verified = self.verified()
        assert verified
        verified.read()
        verified.retest(verified.load().experiment, self.host)
