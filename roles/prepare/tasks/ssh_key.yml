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
      factorbench.bench.lasting:
        change: key
        values: ["{{ __prepare_sensor.user }}", "{{ __prepare_key }}"]
        sudo: "{{ not __prepare_sensor.root }}"
      become: true
