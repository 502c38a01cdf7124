---
- name: Check the request before the sensor is touched
  factorbench.bench.suggest:
    workload: "{{ suggest_workload }}"
    output: "{{ suggest_output }}"
  register: __suggest_request

- name: Look for a Suricata that runs as a service
  factorbench.bench.find_service:
  become: true
  register: __suggest_found
  when: suggest_workload == 'suricata' and workload is not defined

- name: Ask before it is stopped
  ansible.builtin.pause:
    prompt: >-
      {{ inventory_hostname }} runs {{ __suggest_found.unit }}. To measure it with its own configuration and rules,
      it must be stopped for some minutes, and sees no traffic meanwhile. Stop it? [y/N]
  register: __suggest_answer
  when: __suggest_found.unit | default('') | length > 0 and suggest_stop_service is none

- name: Settle whether the service is measured
  factorbench.bench.find_service:
    unit: "{{ __suggest_found.unit | default('') }}"
    flag: "{{ suggest_stop_service }}"
    answer: "{{ __suggest_answer.user_input | default('') }}"
  register: __suggest_consent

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
