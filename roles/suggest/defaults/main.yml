---
# The experiment file to write. One that exists is never replaced.
suggest_output: "{{ suggest_workload }}-{{ inventory_hostname }}.yml"
# Whether a Suricata service may be stopped, so that it is the one measured. By default you are asked.
suggest_stop_service: null
