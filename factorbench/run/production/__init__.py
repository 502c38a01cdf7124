"""After the verdict: give a sensor the advice, keep it across reboots, take it back, and check that it still holds."""
