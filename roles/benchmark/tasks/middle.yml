---
# One pass per set-up.
- name: middle | Reset the sensor, apply controls and factors, and read them back
  factorbench.bench.set_up:
    slot: "{{ __benchmark_slot }}"
  become: true
  register: __benchmark_step

- name: middle | Apply what needs a reboot or the user's tasks
  ansible.builtin.include_tasks: slow_settings.yml
  when: __benchmark_step.reboots or __benchmark_step.tasks != []

- name: middle | Make each trial
  ansible.builtin.include_tasks: "{{ 'metered.yml' if __benchmark_schedule.metered else 'inner.yml' }}"
  loop: "{{ __benchmark_step.passes }}"
  loop_control:
    loop_var: __benchmark_pass

- name: middle | Get a lost sensor back
  ansible.builtin.include_tasks: recover.yml
  when: __benchmark_step.lost
