import json
import os
import subprocess

import pytest
from playbook import CHECKOUT, Project
from preparing import changes, play, undo_playbook

INSTALL = CHECKOUT / "scripts/install_packages.bash"


def test_installed_packages_need_neither_apt_nor_root(tmp_path):
    for program in ("apt-get", "sudo"):
        (tmp_path / program).symlink_to("/bin/false")
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    done = subprocess.run([INSTALL, "bash", "dpkg"], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_missing_packages_are_listed():
    assert subprocess.check_output([INSTALL, "--missing", "bash", "bas", "dpkg"], text=True) == "bas\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="the installer would call sudo")
@pytest.mark.parametrize("candidate", ["(none)", "3.2-2ubuntu3", "1:4.1.2-2+deb10u1"])
def test_a_suricata_that_is_absent_or_too_old_is_not_installed_and_its_makers_source_is_named(tmp_path, candidate):
    stand_ins = {"dpkg-query": "", "apt-cache": f"echo '  Candidate: {candidate}'", "apt-get": 'echo "$*" >>"$0.log"'}
    for program, script in stand_ins.items():
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    done = subprocess.run([INSTALL, "suricata"], capture_output=True, text=True, env=environment)
    assert done.returncode == 1
    assert "suricata 6 or later is in neither" in done.stderr
    assert "add-apt-repository ppa:oisf/suricata-stable" in done.stderr
    assert "install" not in (tmp_path / "apt-get.log").read_text().split()


@pytest.mark.parametrize(("works", "wanted"), [({}, ["python3.8"]), ({"python3.8"}, []), ({"python3"}, [])])
def test_a_board_with_only_an_old_python_gets_a_newer_one(tmp_path, works, wanted):
    (tmp_path / "id").symlink_to("/usr/bin/id")
    # Each stand-in answers the question "is your version supported?" by its exit status.
    for python in {"python3", *works}:
        (tmp_path / python).symlink_to("/bin/true" if python in works else "/bin/false")
    said = subprocess.check_output([CHECKOUT / "roles/prepare/files/inspect.bash"], env={"PATH": str(tmp_path)})
    assert json.loads(said)["python_packages"] == wanted


def test_the_disk_check_leaves_no_file_and_does_not_fill_the_disk(tmp_path):
    command = [CHECKOUT / "roles/prepare/files/disk_speed.bash", tmp_path / "not/there/yet"]
    speed = json.loads(subprocess.check_output([*command, "2"]))
    assert speed["write_mbps"] == pytest.approx(8 * speed["write_mb_s"], abs=1)
    assert speed["write_mb_s"] > 0
    assert list(tmp_path.iterdir()) == []
    assert "MB free" in subprocess.run([*command, str(10**9)], capture_output=True, text=True).stderr


def test_a_namespace_sensor_gets_no_lasting_change_and_has_nothing_to_undo(lab, tmp_path):
    experiment = {
        "experiment": "prepared",
        "workload": {"type": "tcpdump"},
        "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 1},
        "response": {"metric": "loss_pct", "goal": "minimize"},
        "factors": [{"name": "buffer", "option": "buffer_kib", "low": 512, "high": 8192}],
    }
    (tmp_path / "vars.yml").write_text(json.dumps(experiment))
    wishes = f"vars_file={tmp_path}/vars.yml prepare_board_profile=true prepare_ssh_key=x.pub prepare_disk_check_mb=1"
    done = play(lab.inventory, CHECKOUT / "playbooks/prepare.yml", "-l", "sensor1", "-e", wishes)
    assert changes(done) == 0
    assert "gets no SSH key and no board profile" in done.stdout
    assert "MB/s" in done.stdout

    hindrances = "ansible_python_interpreter=/missing ansible_become_exe=/missing"
    assert changes(play(lab.inventory, undo_playbook(tmp_path), "-l", "sensor1", "-e", hindrances)) == 0


def test_a_generator_that_the_inventory_lacks_is_refused_as_a_run_would(lab, tmp_path):
    project = Project(tmp_path, lab.inventory)
    project.set_host_variables(sensor1={"generator": "sender"})
    said = project.run((CHECKOUT / "vars.yml").read_text(), "-l", "sensor1", playbook="prepare", succeeds=False)
    assert "the inventory has no host 'sender'. Add it, outside the group sensors." in said
