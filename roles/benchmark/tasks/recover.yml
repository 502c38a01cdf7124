---
- name: recover | Wait for the sensor
  factorbench.bench.recover:
  become: true
  register: __benchmark_waited

# Cutting the power can damage a file system, so a lost sensor has had the chance to come back by itself.
- name: recover | Run the user's power cycle
  when: __benchmark_waited.status == 'lost'
  timeout: "{{ __benchmark_experiment.task_timeout }}"
  ignore_unreachable: true
  block:
    - name: recover | Cycle the sensor's power
      ansible.builtin.include_tasks: "{{ __benchmark_experiment.power_cycle }}"

  rescue:
    - name: recover | Say that it failed
      ansible.builtin.debug:
        msg: "The power cycle failed: {{ ansible_failed_result.msg | default('a task failed', true) }}"

- name: recover | Wait again for a sensor that is still lost, or set it aside
  factorbench.bench.recover:
    power_cycled: true
  become: true
  register: __benchmark_recovery

- name: recover | Take again the devices that have put themselves back
  ansible.builtin.include_tasks: claim_devices.yml
  when: __benchmark_recovery.status == 'lapsed'
