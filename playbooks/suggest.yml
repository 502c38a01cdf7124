---
- name: Write an experiment that suits one sensor
  hosts: sensors
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    ansible_pipelining: true
  roles:
    - factorbench.bench.suggest
