---
- name: Check that this Ansible can run factorbench
  factorbench.bench.check_environment:
  run_once: true

- name: Find the programs that the experiment needs
  factorbench.bench.describe:
  register: __prepare_needs

- name: Look at the sensor
  ansible.builtin.script: inspect.bash
  register: __prepare_sensor_run
  changed_when: false
  check_mode: false

- name: Authorise the SSH key
  ansible.builtin.include_tasks: ssh_key.yml
  when: prepare_ssh_key | length > 0 and not __prepare_sensor.lab

# The items are the same for every sensor: Ansible would otherwise take the sensors one after another.
- name: Install the programs on each device
  vars:
    __prepare_hosts:
      sensor: "{{ inventory_hostname }}"
      generator: "{{ inventory_hostname if replay_on_board | default(false) | bool else generator | default('localhost') }}"
      router: "{{ router | default('') }}"
    __prepare_device:
      host: "{{ __prepare_hosts[__prepare_part] }}"
      programs: "{{ __prepare_needs[__prepare_part ~ '_programs'] }}"
  ansible.builtin.include_tasks: programs.yml
  loop: [sensor, generator, router]
  loop_control:
    loop_var: __prepare_part
  when: __prepare_part == 'sensor' or (__prepare_device.host and __prepare_device.programs) is truthy

- name: Set the board's profile
  ansible.builtin.include_tasks: board.yml
  when: prepare_board_profile | bool and not __prepare_sensor.lab

- name: Time the disk
  ansible.builtin.include_tasks: disk.yml
  when:
    - prepare_disk_check_mb | int > 0
    - __prepare_needs.sensor_programs | intersect(__prepare_capturing) | length > 0
    - not ansible_check_mode

- name: Say what a namespace sensor goes without
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} is a namespace of the control host, so it gets no SSH key and no board profile."
  when: __prepare_sensor.lab and (prepare_board_profile | bool or prepare_ssh_key | length > 0)
