---
argument_specs:
  main:
    short_description: Install what the experiment needs, and on request an SSH key and the board's profile
    options:
      prepare_ssh_key:
        type: str
        default: ""
        description: A public key file on the control host, to be authorised for the login user on each sensor.
      prepare_board_profile:
        type: bool
        default: false
        description: Set a Jetson's top nvpmodel mode and jetson_clocks, or a Raspberry Pi 3B+'s soft temperature limit.
      prepare_nvpmodel_mode:
        type: str
        default: ""
        description: The name of the Jetson's mode in /etc/nvpmodel.conf. Empty picks the top one.
      prepare_temp_soft_limit_c:
        type: int
        default: 70
        description: Where a Raspberry Pi 3B+ lowers its clock, from 60 to 70.
      prepare_disk_check_mb:
        type: int
        default: 256
        description: How much to write when timing the disk of a sensor that captures. 0 skips the check.
