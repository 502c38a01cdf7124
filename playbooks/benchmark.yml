---
- name: Find the settings under which each sensor runs its workload best
  hosts: sensors
  gather_facts: false
  # Sensors must stay in step to share a generator, whatever ansible.cfg prefers.
  strategy: ansible.builtin.linear
  vars:
    ansible_pipelining: true
  roles:
    - factorbench.bench.benchmark
