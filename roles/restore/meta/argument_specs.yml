---
argument_specs:
  main:
    short_description: Undo what a killed run and prepare.yml changed
    description: Works from the record on each device, and does nothing where there is none.
    options:
      vars_file:
        type: str
        description: The experiment file, needed only to undo settings that its own task files made.
      restore_take_over:
        type: bool
        default: false
        description: Put a device back even though a run seems to hold it.
