---
# A file of its own, so that a run with no meter does not pay for two more tasks in every trial.
- name: metered | Start to poll the meter
  factorbench.bench.meter:
    inner_pass: "{{ __benchmark_pass }}"
  delegate_to: "{{ __benchmark_experiment.meter }}"

- name: metered | Make the trial
  ansible.builtin.include_tasks: inner.yml

- name: metered | Add its readings, and record
  factorbench.bench.meter:
  delegate_to: "{{ __benchmark_experiment.meter }}"
