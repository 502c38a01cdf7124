---
# The options are those of benchmark.yml. -e rule_costs_json=FILE also writes the costs to that file.
- name: Find what each sensor's Suricata rules cost, in place of the experiment's rounds
  ansible.builtin.import_playbook: benchmark.yml
  vars:
    __rule_costs_running: true
