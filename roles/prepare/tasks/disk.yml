---
- name: disk | Write a file where captures will go
  ansible.builtin.script:
    cmd: disk_speed.bash {{ data_dir | default(__prepare_sensor.state) | quote }} {{ prepare_disk_check_mb | int }}
  become: "{{ not __prepare_sensor.root }}"
  register: __prepare_disk_run
  changed_when: false
  throttle: "{{ 1 if 'virtual' in group_names else 0 }}"  # Virtual sensors share one disk.

- name: disk | Say how fast the disk is
  vars:
    __prepare_disk: "{{ __prepare_disk_run.stdout_lines | last | from_json }}"
  ansible.builtin.debug:
    msg: >-
      {{ inventory_hostname }}: {{ data_dir | default(__prepare_sensor.state) }} takes {{ __prepare_disk.write_mb_s }} MB/s,
      so a long capture of whole packets is limited by the disk from about {{ __prepare_disk.write_mbps }} Mbit/s.
