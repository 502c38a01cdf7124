---
- name: Verify
  vars:
    __verify_running: true
  block:
    - name: Check that this Ansible can run factorbench
      factorbench.bench.check_environment:
      run_once: true

    - name: Read the verdict
      factorbench.bench.read_verdict:
      any_errors_fatal: true

    - name: Run its experiment, with every factor held at the advice
      ansible.builtin.import_role:
        name: factorbench.bench.benchmark
