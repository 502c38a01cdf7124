"""Odd text stays text, root's folders are root's, and secrets stay out of the results.

The sensors are reached as boards are: as a plain user, whose sudo wants a password.
"""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from faults.rig import QUEUE, Rig, await_true, experiment, kill, knob_factor
from playbook import Project

from factorbench.experiment.secrets import hide

PASSWORD = "correct-horse-7"
SECRETS = {
    "become": PASSWORD,
    "named": "tok-4f9a1c77e2b8",
    "nested": "nested-5be19d03",
    "in the experiment": "control-vault-61c0",
    "inline": "inline-vault-88c2e1",
    "whole file": "file-vault-30d7aa\nsecond-line-91fe",
}
VAULT = VaultLib([("default", VaultSecret(b"open"))])


def add_login_user(rig, sensor):
    """The user exists only in the mount namespaces of that sensor's SSH connections."""
    etc, home = rig.folder / f"{sensor}.etc", rig.folder / f"{sensor}.home"
    etc.mkdir()
    home.mkdir()
    subprocess.run(["chown", "4242", home], check=True)
    digest = subprocess.run(["openssl", "passwd", "-6", PASSWORD], capture_output=True, text=True, check=True).stdout
    (etc / "passwd").write_text(Path("/etc/passwd").read_text() + f"tester:x:4242:65534::{home}:/bin/bash\n")
    (etc / "shadow").write_text(f"root:*:20000::::::\ntester:{digest.strip()}:20000::::::\n")
    (etc / "sudoers").write_text("Defaults timestamp_timeout=0, !lecture, !fqdn, !syslog\ntester ALL=(ALL) ALL\n")
    (etc / "sudoers").chmod(0o440)
    (etc / "key").write_text((rig.lab.layout.ssh_dir / "client_key.pub").read_text())
    binds = (f"mount --no-mtab --bind {etc}/{name} /etc/{name}\n" for name in ("passwd", "shadow", "sudoers"))
    (rig.folder / f"{sensor}.enter").write_text("".join(binds))
    config = rig.lab.layout.ssh_dir / f"{sensor}.sshd"
    config.write_text(f"AllowUsers tester\nAuthorizedKeysFile {etc}/key\n{config.read_text()}")
    return home


@pytest.fixture(scope="module")
def rig(make_module_lab):
    rig = Rig(make_module_lab(sensors=2, quotas=(100,)))
    rig.homes = {sensor: add_login_user(rig, sensor) for sensor in rig.lab.sensors}
    return rig


def project_as_user(rig, folder, **variables):
    project = Project(folder, rig.lab.inventory)
    login = {"ansible_user": "tester", "ansible_become_password": PASSWORD}
    project.set_host_variables(**dict.fromkeys(rig.lab.sensors, login | variables))
    return project


def unsafe(text):
    return f"!unsafe {json.dumps(text)}"


def test_levels_names_and_paths_stay_text_from_the_user_and_from_the_sensor(rig, tmp_path):
    home = rig.homes["sensor1"]
    bait = f"$(touch {home}/ran) `touch {home}/ran` {{{{ lookup('pipe', 'touch {home}/ran') }}}}"
    levels = ["two  words", f'it\'s "{bait}" \\ ../.. ; *', "=1+1,-n"]
    odd = home / "a 'b' $(c) {{ 6 * 7 }}"
    odd.mkdir()
    (odd / "conf").write_text(bait)
    (odd / "conf").chmod(0o644)
    project = project_as_user(rig, tmp_path)
    project.write("sensor1.knob", bait)
    knob = knob_factor(project)
    project.write("up $(load) 'it'.txt", "uploaded")
    run = (
        'printf "%s|%s|%s|%s\\n" "$(id -un)" "$FACTOR____X___Y_" '
        '"$(cat "$FACTORBENCH_SCRATCH/../conf")" "$(cat up*)" >>~/seen; '
        'case $FACTOR____X___Y_ in it*) echo "$FACTOR____X___Y_" >&2; exit 1;; esac; '
        'echo \'{"score": 1, "../{{ 6 * 7 }}": 2}\''
    )
    project.run(
        f"""
experiment: odd text
knobs: {tmp_path}
workload: {{type: command, run: {unsafe(run)}, files: ["up $(load) 'it'.txt"], data_dir: {unsafe(str(odd))}}}
response: {{metric: score, goal: maximize}}
factors:
  - name: "../x $(y)"
    file: {unsafe(f"{odd}/conf")}
    levels: [{", ".join(map(unsafe, levels))}]
    condition: true
controls:
  - {{tasks: {json.dumps(knob["tasks"])}, value: {unsafe(levels[1])}}}
replicates: 1
max_trials: 3
""",
        *("-l", "sensor1", "-e", "ansible_become=true"),
    )
    assert sorted((home / "seen").read_text().splitlines()) == sorted(f"tester|{x}|{x}|uploaded" for x in levels)
    host = project.host("sensor1")
    # A long reason loses its middle.
    assert ["$(touch" in trial["reason"] and "/ran') }}" in trial["reason"] for trial in host.trials].count(True) == 1
    assert "../{{ 6 * 7 }}" in host.trials[0]
    assert (odd / "conf").read_text() == (tmp_path / "sensor1.knob").read_text() == bait
    assert not (home / "ran").exists()
    assert [path.name for path in odd.iterdir()] == ["conf"]
    assert {path.name for path in project.runs[0].iterdir()} == {"experiment.json", "report.html", "sensor1"}


def test_no_secret_reaches_the_results(rig, tmp_path):
    project = project_as_user(rig, tmp_path, api_token=SECRETS["named"], service={"token": SECRETS["nested"]})
    (tmp_path / "group_vars/all").mkdir(parents=True)
    inline = VAULT.encrypt(SECRETS["inline"]).decode().replace("\n", "\n  ")
    project.write("group_vars/all/inline.yml", f"licence: !vault |\n  {inline}")
    project.write("group_vars/all/whole.yml", VAULT.encrypt(json.dumps({"seal": SECRETS["whole file"]})).decode())
    words = "{{ ansible_become_password }} {{ api_token }} {{ service.token }} {{ licence }}"
    # A reason keeps only the start or the end of what was said, and the padding puts that cut inside a secret.
    run = f"""case $FACTOR_HOW in
        error) echo '{words}' >&2; exit 1;;
        lines) echo '{{{{ seal }}}}' >&2; exit 1;;
        cut) printf '%0107d%s' 0 '{{{{ licence }}}}';;
        name) echo '{{"score": 1, "{{{{ api_token }}}}": 2}}';;
    esac"""
    factors = [{"name": "how", "levels": ["name", "error", "lines", "cut"], "condition": True}]
    controls = [{"name": "login", "value": words}, {"sysctl": "net.core.somaxconn", "value": 99}]
    definition = experiment(run, factors=factors, controls=controls, max_trials=4)
    own = VAULT.encrypt(SECRETS["in the experiment"]).decode()
    controls.append({"name": "own", "value": "OWN"})
    definition = yaml.safe_dump(definition).replace("OWN", f"!vault {json.dumps(own)}")
    output = project.run(definition, "-l", "sensor1", "--vault-password-file", project.write("key", "open"))
    assert ["[secret]" in trial["reason"] for trial in project.host("sensor1").trials].count(True) == 3
    texts = {path: path.read_bytes() for path in project.results.rglob("*") if path.is_file()}
    for secret in "\n".join(SECRETS.values()).splitlines():
        assert not [path for path, text in texts.items() if secret[:10].encode() in text], secret
        assert secret not in output


def test_what_is_left_of_a_cut_secret_is_hidden_too():
    assert hide("key=abcdefghij, pin=1234, abc", ["abcdefghijklmnop", "1234"]) == "key=[secret], pin=[secret], abc"


def test_what_root_uses_is_roots_alone_and_a_run_without_root_undoes_one_with_it(rig, tmp_path):
    project = project_as_user(rig, tmp_path)
    project.write("program.sh", "sleep 900").chmod(0o777)
    definition = experiment("sh program.sh", workload={"files": ["program.sh"], "become": True})
    state = rig.lab.state_dir("sensor1")
    rig.lab.state_dir("sensor2").chmod(0o777)
    with project.start(definition) as process:
        await_true(lambda: any(job.startswith("sleep 900") for job in rig.jobs("sensor1")), "the workload")
        output = kill(process)
    rig.lab.state_dir("sensor2").chmod(0o755)
    assert (
        f"others can write to {rig.lab.state_dir('sensor2')}"
        in project.host("sensor2").json("status.json")["set_aside"]
    ), output
    found = [state, *state.rglob("*")]
    assert state / "sensor/files/work/program.sh" in found
    assert not [path for path in found if path.stat().st_uid or path.stat().st_mode & 0o022]

    plain = {"name": "plain", "levels": [1, 2], "condition": True}
    project.run(experiment(factors=[plain]))
    original = rig.as_found["sensor1"].split()[0]
    assert (
        {trial["score"] for trial in project.host("sensor1").trials}
        == {original}
        == {rig.on("sensor1", f"cat {QUEUE}")}
    )
    rig.assert_as_found()
