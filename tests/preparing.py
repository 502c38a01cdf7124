"""Run prepare.yml and its undoing, and count their changes."""

import os
import re
import subprocess

from playbook import CHECKOUT, PROGRAMS


def play(inventory, playbook, *arguments):
    """Run a playbook with Ansible's own output, whose recap counts the changes."""
    return subprocess.run(
        [PROGRAMS / "ansible-playbook", "-v", "-i", inventory, playbook, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "playbooks/collections"), "ANSIBLE_NOCOLOR": "1"},
    )


def changes(done):
    assert done.returncode == 0, done.stdout
    counts = re.findall(r" changed=(\d+) +unreachable=0 +failed=0", done.stdout)
    assert counts, done.stdout
    return sum(map(int, counts))


def undo_playbook(folder):
    playbook = folder / "undo.yml"
    playbook.write_text(
        "- {hosts: sensors, gather_facts: false,"
        " tasks: [{include_role: {name: factorbench.bench.prepare, tasks_from: undo}}]}"
    )
    return playbook
