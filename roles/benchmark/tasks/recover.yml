---
# Cutting the power can damage a file system, so a sensor first gets the chance to come back by itself.
- name: recover | Wait for the sensor
  factorbench.bench.recover:
    last_chance: "{{ __benchmark_experiment.power_cycle | length == 0 }}"
  become: true
  register: __benchmark_recovery

- name: recover | Run the user's power cycle
  when: __benchmark_recovery.lost
  timeout: "{{ __benchmark_experiment.task_timeout }}"
  ignore_unreachable: true
  block:
    - name: recover | Cycle the sensor's power
      ansible.builtin.include_tasks: "{{ __benchmark_experiment.power_cycle }}"

  rescue:
    - name: recover | Say that it failed
      ansible.builtin.debug:
        msg: "The power cycle failed: {{ ansible_failed_result.msg | default('a task failed', true) }}"

- name: recover | Wait for the sensor, or set it aside
  factorbench.bench.recover:
    last_chance: true
  become: true
