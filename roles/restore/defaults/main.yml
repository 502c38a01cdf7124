---
# Put a device back even though a run seems to hold it, as when that run's control host is gone.
restore_take_over: false
