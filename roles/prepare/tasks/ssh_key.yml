---
- name: ssh_key | Authorise the key for the login user
  vars:
    __prepare_key: "{{ lookup('ansible.builtin.file', prepare_ssh_key | expanduser | realpath) }}"
  block:
    - name: ssh_key | Check that the file holds one public key, before it leaves the control host
      ansible.builtin.fail:
        msg: "prepare_ssh_key: {{ prepare_ssh_key }} is not one public key. Name the file that ends in .pub."
      when: __prepare_key is not match('(ssh|ecdsa|sk)-\S+ [A-Za-z0-9+/=]+( .*)?$')

    - name: ssh_key | Record and add the key
      ansible.builtin.script:
        cmd: lasting.bash {{ [__prepare_sensor.state, '', 'key', __prepare_sensor.user, __prepare_key] | map('quote') | join(' ') }}
      become: "{{ not __prepare_sensor.root }}"
      register: __prepare_key_run
      changed_when: __prepare_key_run.rc == 0 and (__prepare_key_run.stdout_lines | last | from_json).changed
