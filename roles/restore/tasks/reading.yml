---
- name: reading | Check that it is back
  ansible.builtin.assert:
    that: __benchmark_failure is none and current == __benchmark_setting.level
    fail_msg: >-
      {{ __benchmark_setting.apply }} was given {{ __benchmark_setting.level }}, and
      {{ 'failed: ' ~ __benchmark_failure if __benchmark_failure else 'the device reads ' ~ current }}.
      If the setting takes a reboot, reboot the device.
    quiet: true
