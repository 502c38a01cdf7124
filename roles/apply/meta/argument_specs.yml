---
argument_specs:
  main:
    short_description: Put a verdict's settings on a sensor
    description: They hold until the next reboot. The verdict's sysctl.d file keeps the sysctls beyond it.
    options:
      factorbench_settings:
        type: list
        elements: dict
        required: true
        description: Entries like those of `controls`. Give a verdict's own with -e @HOST_FOLDER/settings/vars.yml.
