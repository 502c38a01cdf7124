---
- name: slow_settings | Apply the user's settings that need a reboot
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_step.tasks_before_reboot }}"
  loop_control:
    loop_var: __benchmark_setting

- name: slow_settings | Reboot, then apply and read back what a reboot forgets
  factorbench.bench.set_up:
  become: true
  register: __benchmark_step

- name: slow_settings | Apply the user's settings and read them back
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_step.tasks }}"
  loop_control:
    loop_var: __benchmark_setting
