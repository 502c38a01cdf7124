---
argument_specs:
  main:
    short_description: Run an experiment on every sensor, to a verdict each
    description: The experiment's own keys are in docs/reference.md. The role checks them itself.
    options:
      vars_file:
        type: str
        description: The experiment file. By default the vars.yml beside the inventory.
      results_dir:
        type: str
        description: Where runs are written. By default results/ beside the inventory.
      extend_trials:
        type: int
        description: Give the newest finished run of this experiment up to this many more trials on each sensor.
