"""What factorbench takes from Ansible's insides, against the installed Ansible."""

import subprocess
import sys

import pytest

PARSE_AND_PRINT = """
import sys
from ansible.cli.playbook import PlaybookCLI
from factorbench.ansible_internals import password_flags
PlaybookCLI(["ansible-playbook", "play.yml", *sys.argv[1:]]).parse()
print(*password_flags())
"""


@pytest.mark.parametrize(("given", "flags"), [("-v", ""), ("--ask-become-pass -k -J", "-k -K -J")])
def test_the_flags_that_ask_for_passwords_are_known(given, flags):
    command = [sys.executable, "-c", PARSE_AND_PRINT, *given.split()]
    assert subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout.strip() == flags
