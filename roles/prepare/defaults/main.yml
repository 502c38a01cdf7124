---
# A public key file on the control host, to be authorised for the login user on each sensor. Undone by restore.yml.
prepare_ssh_key: ""

# Jetson: the top nvpmodel mode, then jetson_clocks. Raspberry Pi 3B+: the soft temperature limit.
# Undone by restore.yml.
prepare_board_profile: false

# The name of the Jetson's mode in /etc/nvpmodel.conf. Empty picks the top one.
prepare_nvpmodel_mode: ""

# Where a Raspberry Pi 3B+ lowers its clock. The firmware's default is 60 and its maximum 70.
prepare_temp_soft_limit_c: 70

# How much to write when timing the disk of a sensor that captures. 0 skips the check.
prepare_disk_check_mb: 256
