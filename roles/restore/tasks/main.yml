---
- name: Check that this Ansible can run factorbench
  factorbench.bench.check_environment:
  run_once: true

- name: Name the sensor's devices
  factorbench.bench.restore:
    wiring: true
  register: __restore_wiring

- name: Put each back
  ansible.builtin.include_tasks: device.yml
  loop: "{{ __restore_wiring.devices }}"
  loop_control:
    loop_var: __restore_device

- name: Undo what prepare.yml changed for good
  ansible.builtin.include_role:
    name: factorbench.bench.prepare
    tasks_from: undo
  when: inventory_hostname not in __restore_failed | default([])

- name: Check that every device is back
  ansible.builtin.fail:
    msg: "{{ __restore_failed | join(' and ') }} may still be changed. Mend the cause, and run restore.yml again."
  when: __restore_failed is defined
