---
- name: Check that this Ansible can run factorbench
  factorbench.bench.check_environment:
  run_once: true

- name: Apply the settings, all or none, or take them back
  factorbench.bench.apply:
    settings: "{{ factorbench_settings | default(omit) }}"
    workload: "{{ factorbench_workload | default(omit) }}"
    persist: "{{ apply_persist | bool }}"
    undo: "{{ apply_undo | bool }}"
    gave_way: "{{ factorbench_gave_way | default(false) | bool }}"
    force: "{{ apply_force | bool }}"
  become: true
  register: __apply_result

- name: Run the user's own tasks
  ansible.builtin.include_tasks: user_setting.yml
  vars:
    level: "{{ __apply_setting.level }}"  # noqa: var-naming[no-role-prefix]
  loop: "{{ __apply_result.tasks }}"
  loop_control:
    loop_var: __apply_setting
    label: "{{ __apply_setting.apply }}"

- name: Check that everything is back
  ansible.builtin.fail:
    msg: "{{ __apply_result.troubles | join(' ') }}"
  when: __apply_result.troubles | length > 0
