---
- name: check | Check that this Ansible can run factorbench
  factorbench.bench.check_environment:
  run_once: true

- name: check | Read the verdict
  factorbench.bench.read_verdict:
  any_errors_fatal: true
