"""shellcheck does not notice a call to a function that is gone, and some calls are made only on a real device."""

import re
import shutil
import subprocess

import tree_sitter_bash
from playbook import CHECKOUT
from tree_sitter import Language, Parser

from factorbench.lab.programs import SYSTEM_PATH

NOT_ON_EVERY_MACHINE = {"busybox", "curl", "jetson_clocks", "mke2fs", "mmdebstrap", "modprobe", "reboot", "rsyslogd"}
MISREAD = {"mtu"}  # Arithmetic in a here document.


def nodes(node):
    yield node
    for child in node.children:
        yield from nodes(child)


def test_every_command_is_a_function_a_builtin_or_a_program():
    parser = Parser(Language(tree_sitter_bash.language()))
    files = [file for folder in ("scripts", "factorbench", "roles") for file in (CHECKOUT / folder).rglob("*.bash")]
    defined = {name for file in files for name in re.findall(r"(\w+)\(\) [{(]", file.read_text())}
    # The grammar misreads a few lines, and would carry that through a whole file. So it gets one paragraph at a time.
    trees = (parser.parse(paragraph).root_node for file in files for paragraph in file.read_bytes().split(b"\n\n"))
    found = (node for tree in trees if not tree.has_error for node in nodes(tree))
    called = {node.text.decode() for node in found if node.type == "command_name" and node.children[0].type == "word"}
    builtins = subprocess.check_output(["bash", "-c", "compgen -b -k"], text=True).split()
    assert "reboot_soon" in defined and "nap" in called
    others = called - defined - set(builtins) - NOT_ON_EVERY_MACHINE - MISREAD
    unknown = sorted(name for name in others if "/" not in name and not shutil.which(name, path=SYSTEM_PATH))
    assert not unknown, " ".join(unknown)
