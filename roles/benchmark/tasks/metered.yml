---
- name: metered | Start the meter
  factorbench.bench.meter:
    step: start
  delegate_to: "{{ __benchmark_experiment.meter }}"

- name: metered | Make the trial
  ansible.builtin.include_tasks: inner.yml

- name: metered | Read the meter, and record the trial with its readings
  factorbench.bench.meter:
    step: read
  delegate_to: "{{ __benchmark_experiment.meter }}"
