---
argument_specs:
  main:
    short_description: Put a verdict's settings on a sensor, or take them back
    description: With --check it shows what would change.
    options:
      factorbench_settings:
        type: list
        elements: dict
        description: Entries like those of `controls`. Give a verdict's own with -e @HOST_FOLDER/settings/vars.yml.
      factorbench_workload:
        type: dict
        description: The workload's advised options. They are listed, and not applied.
      factorbench_gave_way:
        type: bool
        description: A verdict's settings/vars.yml sets it where the soak gave way. The settings are then refused.
      apply_folder:
        type: path
        description: >-
          The sensor's folder in the run. With it, secrets come from the run's own experiment file in place of
          vars_file, and files are found after the project has been moved. A `workload.service` is patched and
          restarted only with it.
      apply_condition:
        type: int
        description: Which verdict in apply_folder, counted from 1. By default the first.
      apply_force:
        type: bool
        default: false
        description: Also apply a verdict whose soak gave way.
      apply_persist:
        type: bool
        default: false
        description: Also have each boot set them, through sysctl.d and a systemd unit.
      apply_undo:
        type: bool
        default: false
        description: Put back what was there before any apply, and remove what apply_persist wrote.
