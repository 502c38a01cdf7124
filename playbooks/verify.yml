---
- name: Check that a verdict still holds on each sensor
  hosts: sensors
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    ansible_pipelining: true
  roles:
    - factorbench.bench.verify
