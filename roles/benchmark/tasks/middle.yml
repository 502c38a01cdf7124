---
# One pass per set-up. Each task serves all sensors, so Ansible's cost does not grow with their number.
- name: middle | Reset the sensor, apply controls and factors, and read them back
  factorbench.bench.set_up:
  run_once: true
  register: __benchmark_set_up

- name: middle | Make each trial
  ansible.builtin.import_tasks: inner.yml
