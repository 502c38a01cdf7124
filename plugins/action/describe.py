from ansible_collections.factorbench.bench.plugins.plugin_utils.step import Result, Step

from factorbench.run.preflight.programs import needed

DOCUMENTATION = """
module: describe
short_description: Name the programs that an experiment needs
description:
  - Returns those of the sensor, its generator and its router. Touches no device.
extends_documentation_fragment: factorbench.bench.step
"""


class ActionModule(Step):
    def perform(self) -> Result:
        definition = self.definition()
        definition.read()
        definition.wiring()  # Refuses a generator or a router that the inventory lacks, as a run would.
        return {f"{device}_programs": names for device, names in needed(definition.load().experiment).items()}
