---
- name: Give each sensor the settings of its verdict
  hosts: sensors
  gather_facts: false
  vars:
    ansible_pipelining: true
  roles:
    - factorbench.bench.apply
