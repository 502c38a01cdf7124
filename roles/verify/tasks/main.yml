---
- name: Verify
  vars:
    __verify_running: true
  block:
    - name: Read the verdict
      ansible.builtin.import_tasks: check.yml

    - name: Run its experiment, with every factor held at the advice
      ansible.builtin.import_role:
        name: factorbench.bench.benchmark
