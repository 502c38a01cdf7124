---
- name: reboot | Apply the user's settings that need one
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_step.tasks_before_reboot }}"
  loop_control:
    loop_var: __benchmark_setting

- name: reboot | Reboot, then apply and read back what a reboot forgets
  factorbench.bench.set_up:
  become: true
  register: __benchmark_step
