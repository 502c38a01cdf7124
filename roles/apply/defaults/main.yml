---
# Also have each boot set them, through sysctl.d and a systemd unit.
apply_persist: false

# Put back what was there before any apply, and remove what apply_persist wrote.
apply_undo: false

# Also apply a verdict whose soak gave way.
apply_force: false
