"""apply and verify on a run whose project has been moved, and whose settings hold secrets."""

import os
import subprocess

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from playbook import PROGRAMS

pytestmark = pytest.mark.slow

EXPERIMENT = """
experiment: moved
PGPASSWORD: Hunter2@x
workload: {type: command, files: [measure.sh], run: sh measure.sh}
response: {metric: ms, goal: minimize}
controls:
  - config: {path: "{{ device }}/app.conf", key: url}
    value: "pg://app:{{ PGPASSWORD | urlencode }}@db?pool=8"
  - {name: licence, value: "{{ hostvars['db'].licence }}"}
  - config: {path: "{{ device }}/whole.conf", template: whole.j2}
replicates: 3
"""


def test_secrets_stay_out_of_the_results_and_are_filled_in_after_a_move(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "host_vars").mkdir(parents=True)
    files = {
        tmp_path / "app.conf": "url = pg://app:Former9@db\n",
        tmp_path / "whole.conf": "none\n",
        tmp_path / "key": "open",
        old / "own.yml": EXPERIMENT,
        old / "whole.j2": "licence {{ licence }}",
        old / "measure.sh": '[ "${FACTOR_LICENCE#Sealed}" = -222 ] && echo \'{"ms": 5}\'',
        old / "host_vars/db.yml": VaultLib().encrypt("licence: Sealed-222", VaultSecret(b"open")).decode(),
        old / "inventory.yml": "all: {hosts: {db: {}}, children: {sensors: {hosts: {here: "
        f"{{ansible_connection: local, device: {tmp_path}}}}}}}}}}}",
    }
    for file, text in files.items():
        file.write_text(text)

    def factorbench(folder, *arguments):
        command = [PROGRAMS / "factorbench", *arguments, "--vault-password-file", tmp_path / "key"]
        places = dict.fromkeys(("FACTORBENCH_STATE", "XDG_STATE_HOME"), str(tmp_path / "state"))
        done = subprocess.run(command, cwd=folder, env=os.environ | places, capture_output=True, text=True, input="")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    said = factorbench(old, "run", "own.yml")
    old.rename(new)
    (new / "own.yml").write_text(EXPERIMENT.replace("Hunter2@x", "Renewed@3"))
    (folder,) = new.glob("results/moved/*/here")
    said += factorbench(new, "apply", folder)
    assert (tmp_path / "app.conf").read_text() == "url = pg://app:Renewed%403@db?pool=8\n"
    assert (tmp_path / "whole.conf").read_text() == "licence Sealed-222\n"
    (new / "measure.sh").unlink()
    said += factorbench(new, "verify", folder, "--results-dir", new / "results")
    said += factorbench(new, "apply", folder, "--undo")
    assert (tmp_path / "app.conf").read_text() == files[tmp_path / "app.conf"]

    texts = {file: file.read_text(errors="replace") for file in new.glob("results/**/*") if file.is_file()}
    for secret in ("Hunter2", "Renewed", "Sealed-222", "Former9"):
        assert not [name for name, text in {"the output": said, **texts}.items() if secret in text], secret
    assert not [file for file, text in texts.items() if file.suffix == ".diff" and "\n+" in text]
