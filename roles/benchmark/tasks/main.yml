---
# playbooks/benchmark.yml gives each part a play of its own, so that the sensors measure at their own pace.
- name: Open the run and take the devices
  ansible.builtin.import_tasks: open.yml

- name: Measure
  ansible.builtin.import_tasks: measure.yml

- name: Put the devices back and report
  ansible.builtin.import_tasks: close.yml
