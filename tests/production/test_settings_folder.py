"""What a verdict's settings/ holds, given to the programs that it is meant for."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from report.simulated_runs import flat, losing, simulate

from factorbench.report import config_diffs
from factorbench.report.host import write_host
from factorbench.workloads.suricata.config_edits import edited

STOCK = Path("/etc/suricata/suricata.yaml")
# tuned's own loader, and its plugins' own list of options. It applies nothing.
LOAD_PROFILE = """
import sys
from tuned import profiles
from tuned.plugins.plugin_cpu import CPULatencyPlugin
from tuned.plugins.plugin_net import NetTuningPlugin
from tuned.profiles.variables import Variables

loader = profiles.Loader(profiles.Locator([sys.argv[1]]), profiles.Factory(), profiles.Merger(), None, Variables())
units = loader.load("settings").units
assert units["net"].options.keys() <= NetTuningPlugin._get_config_options().keys()
assert units["cpu"].options.keys() <= CPULatencyPlugin._get_config_options().keys()
print(units["net"].devices, dict(units["sysctl"].options), *units["sysfs"].options.values())
"""


def patched(text, diff, folder):
    (folder / "file").write_bytes(text.encode())
    subprocess.run(["patch", "--fuzz=0", folder / "file"], input=diff.encode(), check=True)
    return (folder / "file").read_bytes().decode()


@pytest.mark.slow
def test_suricata_takes_debians_file_with_the_diff(tmp_path):
    own = shutil.copy(STOCK, tmp_path / "suricata.yaml")
    workload = {"type": "suricata", "config": "suricata.yaml", "ring_size": 4096, "set": {"flow.hash-size": 32768}}
    controls = [{"option": "detect_profile", "value": "high"}, {"option": "max_pending_packets", "value": 8096}]
    factors = [{"name": "runmode", "option": "runmode", "low": "autofp", "high": "workers"}]
    device = losing(lambda levels: 20 if levels["runmode"] == "workers" else 60)
    folder = simulate(tmp_path / "run", device, workload=workload, factors=factors, controls=controls)
    write_host(folder)
    diff = folder.path / "settings/suricata.yaml.diff"
    assert sorted(line.replace(" ", "") for line in diff.read_text().splitlines()[4:] if line[0] in "+-") == [
        *("+hash-size:32768", "+max-pending-packets:8096", "+profile:high", "+ring-size:4096", "+runmode:workers"),
        *("-hash-size:65536", "-profile:medium"),
    ]
    assert f"patch {own}" in (folder.path / "final.log").read_text()
    subprocess.run(["patch", own, diff], check=True)
    (rules,) = (folder.path / "settings/files").glob("*.rules")
    subprocess.run(["suricata", "-T", "-c", own, "-S", rules, "-l", tmp_path], check=True)
    read = subprocess.check_output(["suricata", "--dump-config", "-c", own], text=True).splitlines()
    assert {"runmode = workers", "af-packet.0.ring-size = 4096", "detect.profile = high"} <= set(read)


@pytest.mark.parametrize(
    ("before", "key", "after"),
    [
        ("a: 1  # Mine.\n", "a", "a: 2  # Mine.\n"),
        ("a: '2'\n", "a", "a: '2'\n"),
        ("a:\nb: 1", "a.c", "a: {c: 2}\nb: 1"),
        ("a: {b: 1}\n", "a.c", "a: {c: 2, b: 1}\n"),
        (
            "a:\r\n  b: 1\r\n\r\n# Next.\r\nc: 1\r\n",
            "a.d.e",
            "a:\r\n  b: 1\r\n  d:\r\n    e: 2\r\n\r\n# Next.\r\nc: 1\r\n",
        ),
        ("\ufeffb: é\n#a: 1\nc: 1", "a", "\ufeffb: é\n#a: 1\na: 2\nc: 1"),
        ("b: |\n  text\n", "a", "b: |\n  text\na: 2\n"),
        ("b: 1", "af-packet.0.threads", "b: 1\naf-packet:\n  - interface: eth1\n    threads: 2"),
        (
            "af-packet:\n- interface: eth0\n  #threads: 1\n- interface: eth1\n",
            "af-packet.0.threads",
            "af-packet:\n- interface: eth0\n  #threads: 1\n- interface: eth1\n  threads: 2\n",
        ),
    ],
)
def test_only_the_key_changes(tmp_path, before, key, after):
    assert edited(before, {key: "2"}, "eth1") == after
    assert before == after or patched(before, config_diffs.unified("/etc/file", before, after), tmp_path) == after


@pytest.mark.parametrize("text", ["b: &x {c: 1}\na: *x\n", "include: more.yaml\n", "a: !include more.yaml\n", "a: ["])
def test_a_key_that_would_disturb_others_is_left_to_the_user(text):
    with pytest.raises(ValueError):
        edited(text, {"a.c": "2"}, "eth1")


def test_a_diff_leaves_out_a_password_beside_the_change(tmp_path):
    before = "a = 1\npassword = hunter22\nb = 1\nc = 1\nd = 1\n"
    diff = config_diffs.unified("/etc/file", before, after := before.replace("c = 1", "c = 2"))
    assert "hunter22" not in diff and patched(before, diff, tmp_path) == after


def test_the_script_runs_from_a_copy_once_the_project_is_gone(tmp_path):
    (project := tmp_path / "project/data").mkdir(parents=True)
    (project / "words").write_text("hello\n")
    run = 'cat data/words; cd "$FACTORBENCH_SCRATCH"; ls; touch made; cat "$FACTORBENCH_FILES/data/words"'
    folder = simulate(
        project.with_name("run"), flat, workload={"type": "command", "run": run, "files": "data"}, factors=[]
    )
    write_host(folder)
    script = shutil.copytree(folder.path / "settings", tmp_path / "it's a copy") / "workload.sh"
    shutil.rmtree(project.parent)
    for _ in range(2):
        assert subprocess.check_output([script], cwd=tmp_path, text=True) == "hello\nhello\n"
    shutil.rmtree(script.with_name("files"))
    refusal = subprocess.run([script], cwd=tmp_path, capture_output=True, text=True)
    assert (refusal.returncode, "files/data is missing" in refusal.stderr) == (1, True)


@pytest.fixture
def tuned_profile(tmp_path):
    controls = [
        *({"ethtool": key, "value": level} for key, level in {"features.gro": False, "features.lro": False}.items()),
        *({"ethtool": "ring.rx", "value": "max"}, {"swap": False}, {"governor": "performance"}, {"rps": "1-3,33"}),
        {"sysctl": "net.ipv4.tcp_rmem", "value": "1 2 3"},
    ]
    folder = simulate(tmp_path / "run", flat, controls=controls, factors=[])
    write_host(folder)
    return folder.path / "settings/tuned.conf"


def test_the_tuned_profile_names_what_it_leaves_out(tuned_profile):
    text = tuned_profile.read_text()
    assert "cannot express it: ethtool ring.rx, swap." in text
    assert "[net]\ndevices=eth0\ndynamic=false\nfeatures=gro off lro off\n" in text


@pytest.mark.slow
def test_tuned_loads_the_profile(tuned_profile):
    """Installing tuned starts its daemon, so no make target does. TUNED_PYTHONPATH may name an unpacked one."""
    python = {"env": os.environ | {"PYTHONPATH": os.environ.get("TUNED_PYTHONPATH", "")}, "text": True}
    if subprocess.run(["/usr/bin/python3", "-c", "import tuned"], capture_output=True, **python).returncode:
        pytest.skip("tuned is not installed")
    loaded = subprocess.check_output(["/usr/bin/python3", "-c", LOAD_PROFILE, tuned_profile.parents[1]], **python)
    assert loaded == "eth0 {'net.ipv4.tcp_rmem': '1 2 3'} 2,e\n"


@pytest.mark.parametrize(
    "before", ['{"a": 1, "password": "hunter22"}\n', "a 1\nrequirepass hunter22\n", "a 1\nurl https://u:hunter22@h\n"]
)
def test_a_diff_shows_no_password_on_any_line(before):
    assert "hunter22" not in config_diffs.unified("/etc/app", before, before.replace("1", "4", 1))
