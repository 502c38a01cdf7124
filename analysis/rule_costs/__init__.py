"""Which of a sensor's rules take its CPU time. The same timings lead to the same next heat, so a run can resume."""
