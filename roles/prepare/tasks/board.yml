---
- name: board | Record and set the profile
  factorbench.bench.lasting:
    change: profile
    values: ["{{ prepare_nvpmodel_mode }}", "{{ prepare_temp_soft_limit_c }}"]
    root: "{{ __prepare_root }}"
    sudo: "{{ not __prepare_sensor.root }}"
  become: true
  register: __prepare_profile

- name: board | Say what is set
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }}: {{ __prepare_profile.note }}"
  when: __prepare_profile is not skipped
