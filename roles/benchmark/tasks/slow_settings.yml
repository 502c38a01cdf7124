---
- name: slow_settings | Apply what needs a reboot
  ansible.builtin.include_tasks: reboot.yml
  when: __benchmark_step.reboots

- name: slow_settings | Apply the user's settings and read them back
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_step.tasks }}"
  loop_control:
    loop_var: __benchmark_setting
