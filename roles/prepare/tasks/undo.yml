---
# Undoes what prepare.yml recorded. With no record this is one shell test, as the login user.
- name: undo | Look for a record of lasting changes
  ansible.builtin.raw: >-
    sh -c 'set -- "${FACTORBENCH_STATE:-/var/lib/factorbench}"/prepared*; test ! -e "$1" || echo recorded'
  become: false
  register: __prepare_record
  changed_when: false
  check_mode: false

- name: undo | Put back what the record lists
  when: "'recorded' in __prepare_record.stdout_lines | default([])"
  block:
    - name: undo | Look at the sensor
      ansible.builtin.script: inspect.bash
      become: false
      register: __prepare_sensor_run
      changed_when: false
      check_mode: false

    - name: undo | Undo the lasting changes
      factorbench.bench.lasting:
        change: undo
        root: "{{ __prepare_root }}"
        sudo: "{{ not __prepare_sensor.root }}"
      become: true
