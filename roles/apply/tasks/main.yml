---
- name: Check that this Ansible can run factorbench
  factorbench.bench.check_environment:
  run_once: true

- name: Apply the settings, all or none, or take them back
  factorbench.bench.apply:
    settings: "{{ factorbench_settings | default(omit) }}"
    workload: "{{ factorbench_workload | default(omit) }}"
    condition: "{{ apply_condition | default(1) }}"
    persist: "{{ apply_persist | bool }}"
    undo: "{{ apply_undo | bool }}"
    gave_way: "{{ factorbench_gave_way | default(false) | bool }}"
    force: "{{ apply_force | bool }}"
  become: true
  register: __apply_result

- name: Run the user's own tasks
  ansible.builtin.include_role:
    name: factorbench.bench.benchmark
    tasks_from: user_setting
  vars:
    __benchmark_reading: "{{ role_path }}/../apply/tasks/reading.yml"
  loop: "{{ __apply_result.tasks }}"
  loop_control:
    loop_var: __benchmark_setting
    label: "{{ __benchmark_setting.apply }}"

- name: Check that nothing is left undone
  ansible.builtin.fail:
    msg: "{{ __apply_result.troubles | join(' ') }}"
  when: __apply_result.troubles | length > 0
