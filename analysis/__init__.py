"""The statistics: designs, the planner and the analysis of trials. Nothing here knows of Ansible."""
