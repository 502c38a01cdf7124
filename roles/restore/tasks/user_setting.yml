---
- name: user_setting | Run the user's tasks on their device
  delegate_to: "{{ __restore_device.host }}"
  vars:
    level: "{{ __restore_setting.level }}"  # noqa: var-naming[no-role-prefix]
  block:
    - name: user_setting | Apply the original
      ansible.builtin.include_tasks: "{{ __restore_setting.apply }}"

    - name: user_setting | Read it
      ansible.builtin.include_tasks: "{{ __restore_setting.read }}"

- name: user_setting | Check that it is back
  ansible.builtin.assert:
    that: current == __restore_setting.level
    fail_msg: >-
      {{ __restore_setting.apply }} was given {{ __restore_setting.level }}, and the device reads {{ current }}.
      If the setting takes a reboot, reboot the device.
    quiet: true
