---
- name: programs | Look for the programs on the {{ __prepare_part }}
  ansible.builtin.script: inspect.bash {{ __prepare_device.programs | map('quote') | join(' ') }}
  delegate_to: "{{ __prepare_device.host }}"
  register: __prepare_device_run
  changed_when: false
  check_mode: false

- name: programs | Install what is missing
  vars:
    __prepare_found: "{{ __prepare_device_run.stdout_lines | last | from_json }}"
    # A program that the user built, such as a tcpreplay with netmap, is left alone.
    __prepare_absent: "{{ __prepare_device.programs | intersect(__prepare_found.absent + __prepare_libraries) | sort }}"
    __prepare_wanted: "{{ __prepare_absent | intersect(__prepare_packages) | map('extract', __prepare_packages) | flatten }}"
    __prepare_names: "{{ (__prepare_wanted + __prepare_found.python_packages) | unique | join(' ') }}"
    __prepare_unpackaged: "{{ __prepare_absent | difference(__prepare_packages) }}"
    __prepare_in_venv: "{{ __prepare_absent | intersect(__prepare_venv_libraries) | sort | join(' ') }}"
    # A lab host has no route out, but it shares the control host's files.
    __prepare_installer: "{{ 'localhost' if __prepare_found.lab else __prepare_device.host }}"
  block:
    - name: programs | List the missing packages
      ansible.builtin.script: install_packages.bash --missing {{ __prepare_names }}
      delegate_to: "{{ __prepare_installer }}"
      register: __prepare_missing
      changed_when: ansible_check_mode and __prepare_missing.stdout | trim | length > 0
      check_mode: false
      when: __prepare_names | length > 0

    - name: programs | Install packages on the {{ __prepare_part }}
      ansible.builtin.script: install_packages.bash {{ __prepare_names }}
      delegate_to: "{{ __prepare_installer }}"
      become: "{{ not __prepare_found.root }}"
      changed_when: true
      when: __prepare_missing.stdout | default('') | trim | length > 0

    - name: programs | Install the Python libraries that have no package
      ansible.builtin.script: sniffer_venv.bash {{ __prepare_found.state | quote }} {{ __prepare_in_venv }}
      delegate_to: "{{ __prepare_installer }}"
      become: "{{ not __prepare_found.root }}"
      register: __prepare_venv
      changed_when: __prepare_venv.rc == 0 and (__prepare_venv.stdout_lines | last | from_json).changed
      when: __prepare_in_venv | length > 0

    - name: programs | Stop at programs that must be installed by hand
      ansible.builtin.fail:
        msg: >-
          {{ __prepare_device.host }}: {{ __prepare_unpackaged | join(', ') }} is not installed.
          {{ __prepare_netmap_help if 'pkt-gen' in __prepare_unpackaged else 'No package is known: install it by hand.' }}
      when: __prepare_unpackaged | length > 0
