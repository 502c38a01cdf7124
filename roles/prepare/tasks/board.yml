---
- name: board | Record and set the profile
  ansible.builtin.script:
    cmd: >-
      lasting.bash {{ __prepare_sensor.state | quote }} {{ __prepare_root | quote }}
      profile {{ prepare_nvpmodel_mode | quote }} {{ prepare_temp_soft_limit_c | quote }}
  become: "{{ not __prepare_sensor.root }}"
  register: __prepare_profile
  changed_when: __prepare_profile.rc == 0 and (__prepare_profile.stdout_lines | last | from_json).changed

- name: board | Say what is set
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }}: {{ (__prepare_profile.stdout_lines | last | from_json).note }}"
  when: __prepare_profile is not skipped
