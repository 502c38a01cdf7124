"""Finds the settings under which a small Linux device runs a workload best."""
