---
# The experiment file to write. One that exists is never replaced.
suggest_output: "{{ suggest_workload }}-{{ inventory_hostname }}.yml"
