---
- name: reboot | Apply the user's settings that need one
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_set_up.before_reboot[inventory_hostname] }}"
  loop_control:
    loop_var: __benchmark_setting

- name: reboot | Reboot, then apply and read back what a reboot forgets
  factorbench.bench.reboot:
  run_once: true
  register: __benchmark_set_up
