---
- name: Put every sensor, generator and router back as it was found
  hosts: sensors
  gather_facts: false
  vars:
    ansible_pipelining: true
  roles:
    - factorbench.bench.restore
