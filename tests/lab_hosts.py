"""Reaching the hosts of a lab from a test."""

import os
import re
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).parents[1]


def ssh(lab, host, command):
    done = subprocess.run(
        ["ssh", "-F", lab.ssh_config, host, command], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def play(inventory, playbook, *arguments):
    """Run a playbook with Ansible's own output, whose recap counts the changes."""
    return subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "-v", "-i", inventory, playbook, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(REPO / "playbooks/collections"), "ANSIBLE_NOCOLOR": "1"},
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
