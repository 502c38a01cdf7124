---
- name: Check that this Ansible can run factorbench
  factorbench.bench.check_environment:
  run_once: true

- name: Apply the settings, all or none
  factorbench.bench.apply:
    settings: "{{ factorbench_settings }}"
  become: true
  register: __apply_result

- name: Run the user's own tasks
  ansible.builtin.include_tasks: "{{ __apply_setting.apply }}"
  vars:
    level: "{{ __apply_setting.level }}"  # noqa: var-naming[no-role-prefix]
  loop: "{{ __apply_result.tasks }}"
  loop_control:
    loop_var: __apply_setting
