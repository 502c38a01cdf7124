---
# One pass per set-up. Even a skipped task costs a process, so what few experiments need is in files of its own.
# The loops use no Jinja filter or test, which each of those processes would have to load.
- name: middle | Reset the sensor, apply controls and factors, and read them back
  factorbench.bench.set_up:
  become: true
  register: __benchmark_set_up

- name: middle | Apply the user's own settings and read them back, or get back a sensor that was lost
  ansible.builtin.include_tasks: "{{ 'recover' if __benchmark_set_up.needs_recovery else 'own_settings' }}.yml"
  when: __benchmark_set_up.tasks != [] or __benchmark_set_up.needs_recovery

- name: middle | Make each trial
  ansible.builtin.include_tasks: "{{ 'metered' if __benchmark_experiment.meter else 'inner' }}.yml"
  loop: "{{ __benchmark_set_up.passes }}"
  loop_control:
    loop_var: __benchmark_pass
