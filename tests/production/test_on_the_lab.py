"""One run on a lab sensor, and then what an operator does with its verdict."""

import json
import subprocess

import pytest
from playbook import PROGRAMS, Project, on

BACKLOG = "/proc/sys/net/core/somaxconn"
STATE = f"cat {BACKLOG}; ethtool -k cap0 | grep ^generic-receive; ls $FACTORBENCH_STATE; :"


class Operator:
    def __init__(self, lab, folder):
        self.lab, self.project, self.folder = lab, Project(folder, lab.inventory), folder
        write = self.project.write
        write("speed", "100")
        write("knob", "as found")
        write("app.ini", "# Mine.\nthreads = 1\n")
        write("whole.conf", "as found")
        write("whole.j2", "measured")
        write("read.yml", [{"raw": f"cat {folder}/knob", "register": "r"}, {"set_fact": {"current": "{{ r.stdout }}"}}])
        write("apply.yml", [{"raw": f"printf %s {{{{ level | quote }}}} >{folder}/knob"}])
        score = f"$(($(cat speed) * $(cat {BACKLOG}) / {{{{ unit }}}}))"
        # Stored as typed, for its lookup, so verify must fill it in again.
        collect = {"collect": """test -d {{ home }} && echo '{"seen": 1}'"""}
        self.project.run(
            {
                "experiment": "speed",
                "unit": 100,
                "home": "{{ lookup('env', 'HOME') }}",
                "workload": {"type": "command", "files": "speed", "run": f'echo "{{\\"score\\": {score}}}"'} | collect,
                "response": {"metric": "score", "goal": "maximize"},
                "controls": [
                    {"sysctl": "net.core.somaxconn", "value": 200},
                    {"ethtool": "features.gro", "value": True},
                    {"config": {"path": f"{folder}/app.ini", "key": "threads"}, "value": 4},
                    {"config": {"path": f"{folder}/whole.conf", "template": "whole.j2"}},
                    {"tasks": {"read": "read.yml", "apply": "apply.yml"}, "value": "advised"},
                ],
                "replicates": 2,
            },
            *("-l", "sensor1"),
        )
        self.host = self.project.host("sensor1").path

    def __call__(self, command, *arguments, status=0):
        words = [PROGRAMS / "factorbench", command, self.host, "-i", self.lab.inventory, *arguments]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd="/")
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stdout + done.stderr
        return done.stdout + done.stderr

    def state(self):
        return on(self.lab, "sensor1", STATE), *((self.folder / name).read_text() for name in ("knob", "app.ini"))

    def results(self):
        return {path: path.is_file() and path.read_bytes() for path in self.project.results.rglob("*")}


@pytest.fixture(scope="module")
def operator(make_module_lab, tmp_path_factory):
    return Operator(make_module_lab(sensors=1, quotas=(100,)), tmp_path_factory.mktemp("production"))


def test_the_settings_folder_has_the_diff_and_the_command_as_it_ran(operator):
    assert (operator.host / "settings/app.ini.diff").read_text().endswith(" # Mine.\n-threads = 1\n+threads = 4\n")
    assert "/ 100))" in (operator.host / "settings/workload.sh").read_text()


def test_apply_verify_and_undo(operator):
    found, results, report = operator.state(), operator.results(), operator.folder / "report.json"
    operator.project.write("whole.j2", "edited since")
    operator("apply")
    operator.project.write("whole.j2", "measured")
    assert (operator.folder / "whole.conf").read_text() == "measured\n"
    applied = operator.state()
    assert applied[0].split()[:3] == ["200", "generic-receive-offload:", "on"]
    assert applied[1:] == ("advised", "# Mine.\nthreads = 4\n")

    on(operator.lab, "sensor1", f"echo 150 >{BACKLOG}")
    operator.project.write("speed", "99")
    said = operator("verify", "--report", report, status=1)
    answer = json.loads(report.read_text())["sensors"]["sensor1"]
    assert "has lost advised settings" in said and answer["lacks"] == ["sysctl net.core.somaxconn is 150, not 200"]
    assert (answer["score"], answer["promised"], answer["changed"]) == (198, 200, ["the content of speed"])
    assert operator.state() == (applied[0].replace("200", "150"), *applied[1:])

    operator("apply", "--undo")
    assert (operator.state(), operator.results()) == (found, results)
