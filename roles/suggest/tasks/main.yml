---
- name: Check the request before the sensor is touched
  factorbench.bench.suggest:
    workload: "{{ suggest_workload }}"
    output: "{{ suggest_output }}"
  register: __suggest_request

- name: Find the rate that the sensor holds as it is
  ansible.builtin.include_role:
    name: factorbench.bench.benchmark
  vars:
    vars_file: "{{ __suggest_request.survey }}"  # noqa: var-naming[no-role-prefix]

- name: Find the knobs that it has, and write the experiment
  factorbench.bench.suggest:
    surveyed: true
    output: "{{ suggest_output }}"
  become: true
