---
# middle.yml, for a round in which a sensor may need tasks of its own. Even a skipped one costs a process per sensor.
- name: middle_with_tasks | Reset the sensor, apply controls and factors, and read them back
  factorbench.bench.set_up:
  run_once: true
  register: __benchmark_set_up

- name: middle_with_tasks | Apply the user's settings that need a reboot
  ansible.builtin.include_tasks: reboot.yml
  when: __benchmark_set_up.before_reboot[inventory_hostname] != []

- name: middle_with_tasks | Apply the user's settings and read them back
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_set_up.tasks[inventory_hostname] }}"
  loop_control:
    loop_var: __benchmark_setting

- name: middle_with_tasks | Make each trial
  ansible.builtin.import_tasks: inner.yml

- name: middle_with_tasks | List the sensors that need a power cycle, or must be taken again
  factorbench.bench.recover:
  run_once: true
  register: __benchmark_lost

- name: middle_with_tasks | Get a sensor back
  ansible.builtin.include_tasks: recover.yml
  when: inventory_hostname in __benchmark_lost.needs_power + __benchmark_lost.lapsed
