from ansible_collections.factorbench.bench.plugins.plugin_utils.step import LoopStep

DOCUMENTATION = """
module: trial
short_description: Make a trial on each sensor whose turn it is
description:
  - Starts the workload and the sampler, sends the traffic, lets the workload drain, stops it, and records.
options:
  inner_pass: {type: int, description: "The pass of the inner loop, which says whose turn it is."}
extends_documentation_fragment: factorbench.bench.step.once
"""


class ActionModule(LoopStep):
    pass
