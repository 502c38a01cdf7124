"""The steps of a run. The playbooks sequence them, one action plugin each; nothing here imports Ansible."""
