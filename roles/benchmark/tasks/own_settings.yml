---
- name: own_settings | Apply those that need a reboot
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_set_up.before_reboot }}"
  loop_control:
    loop_var: __benchmark_setting

- name: own_settings | Reboot, then apply and read back what a reboot forgets
  factorbench.bench.reboot:
  become: true
  when: __benchmark_set_up.before_reboot | length > 0

- name: own_settings | Apply each, and read it back
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_set_up.tasks }}"
  loop_control:
    loop_var: __benchmark_setting
