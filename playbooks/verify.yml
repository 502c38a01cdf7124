---
- name: Read the verdict that each sensor is to hold
  hosts: sensors
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Read the verdict
      ansible.builtin.import_role:
        name: factorbench.bench.verify
        tasks_from: check
      vars:
        __verify_running: true

- name: Run its experiment, with every factor held at the advice
  ansible.builtin.import_playbook: benchmark.yml
  vars:
    __verify_running: true
