---
argument_specs:
  main: &verify
    short_description: Check that a verdict still holds
    description: Measures the advice afresh, leaves the devices as found, and fails unless the score holds everywhere.
    options:
      verify_folder:
        type: str
        required: true
        description: The folder of a sensor that has a verdict. It is only read.
      verify_condition:
        type: int
        description: Which of the verdict's conditions, from 1. By default the first.
      verify_tolerance:
        type: raw
        description: How much worse the score may be, as 5% or in the response's units.
      verify_applied:
        type: bool
        description: Fail when the sensor lacks an advised setting, even one that apply never set.
      verify_report:
        type: str
        description: A file for the answers, as JSON.
      verify_results_dir:
        type: str
        description: Where to keep the trials. By default they are not kept.
  check: *verify
