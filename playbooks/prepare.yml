---
- name: Prepare the sensors, their generators and their routers for the experiment
  hosts: sensors
  gather_facts: false  # Facts need a Python that the board may not have yet.
  roles:
    - factorbench.bench.prepare
