---
- name: claim | Take each device
  ansible.builtin.import_tasks: claim_devices.yml

- name: claim | List the user's settings
  factorbench.bench.user_tasks:
    stage: opening
  register: __benchmark_user

- name: claim | Save each on its device
  ansible.builtin.include_tasks: user_setting.yml
  loop: "{{ __benchmark_user.tasks }}"
  loop_control:
    loop_var: __benchmark_setting

- name: claim | Note the advised settings that the sensor lacks
  factorbench.bench.compare_settings:
  become: true
  when: __verify_running is defined

- name: claim | Give turns to sensors that share a generator port
  factorbench.bench.schedule:
    free: "{{ __benchmark_free | default(false) }}"
  run_once: true
