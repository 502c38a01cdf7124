---
- name: close | End the run
  block:
    - name: close | Leave the devices as they were found
      ansible.builtin.import_tasks: release.yml

  always:
    - name: close | Write the logs and the report
      factorbench.bench.finish:
      run_once: true
