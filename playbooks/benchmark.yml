---
- name: Open the run, and take each sensor's devices
  hosts: sensors
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    ansible_pipelining: true
    __benchmark_free: true
  tasks:
    - name: Open the run
      ansible.builtin.import_role:
        name: factorbench.bench.benchmark
        tasks_from: open

- name: Find the settings under which each sensor runs its workload best
  hosts: sensors
  gather_facts: false
  strategy: ansible.builtin.free  # noqa: run-once[play]
  vars:
    ansible_pipelining: true
  tasks:
    - name: Measure each sensor at its own pace
      ansible.builtin.import_role:
        name: factorbench.bench.benchmark
        tasks_from: measure

- name: Put the devices back, and report
  hosts: sensors
  gather_facts: false
  strategy: ansible.builtin.linear
  vars:
    ansible_pipelining: true
  tasks:
    - name: Close the run
      ansible.builtin.import_role:
        name: factorbench.bench.benchmark
        tasks_from: close
