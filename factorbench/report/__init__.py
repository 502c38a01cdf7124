"""What people read after a run: final.log, the settings to keep, report.html and comparisons."""
