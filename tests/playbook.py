"""Run the playbooks as a user does, and read what they leave."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).parent.parent
PROGRAMS = Path(sys.executable).parent


@dataclass(frozen=True)
class Host:
    """A sensor's folder in a run."""

    path: Path

    def table(self, name):
        with (self.path / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def json(self, name):
        return json.loads((self.path / name).read_text())

    @property
    def trials(self):
        return self.table("trials.csv")

    @property
    def ok_trials(self):
        return [trial for trial in self.trials if trial["status"] == "ok"]

    @property
    def verdict(self):
        return self.json("verdict.json")

    @property
    def log(self):
        """With its lines joined, so that a phrase is found wherever it was wrapped."""
        return " ".join((self.path / "final.log").read_text().split())


class Project:
    """A user's folder. `inventory` is a lab's inventory file, or sensors' variables by name for local hosts."""

    def __init__(self, folder, inventory):
        self.folder = folder
        self.results = folder / "results"
        self.vars_file = folder / "vars.yml"
        self.inventories = [inventory]
        # Local hosts keep their records here, not among those of this machine's real runs.
        self.state = folder / "state"
        if isinstance(inventory, dict):
            hosts = {name: {"ansible_connection": "local", **values} for name, values in inventory.items()}
            self.inventories = [self.write("inventory.yml", {"sensors": {"hosts": hosts}})]

    def write(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path

    def set_host_variables(self, **hosts):
        """Lay variables over those of the inventory."""
        self.inventories[1:] = [self.write("more-inventory.yml", {"all": {"hosts": hosts}})]

    def start(self, experiment=None, *arguments, playbook="benchmark", **variables):
        """`experiment` is a mapping or YAML text; None keeps the last one."""
        if experiment is not None:
            self.write("vars.yml", experiment)
        variables = {"vars_file": str(self.vars_file), "results_dir": str(self.results), **variables}
        if playbook == "suggest":
            del variables["vars_file"]
        command = [PROGRAMS / "ansible-playbook", CHECKOUT / f"playbooks/{playbook}.yml", "-e", json.dumps(variables)]
        command += [word for inventory in self.inventories for word in ("-i", inventory)]
        places = {"FACTORBENCH_STATE": str(self.state), "XDG_STATE_HOME": str(self.state)}
        return subprocess.Popen(
            [*command, *arguments],
            cwd=self.folder,
            env=os.environ | places | {"ANSIBLE_LOCAL_TEMP": str(self.folder / "ansible-tmp")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, experiment=None, *arguments, succeeds=True, **options):
        """Returns what it printed."""
        with self.start(experiment, *arguments, **options) as process:
            try:
                output, _ = process.communicate(timeout=1800)
            finally:
                process.kill()
        assert (process.returncode == 0) == succeeds, output
        assert "Traceback" not in output, output
        return output

    @property
    def runs(self):
        """Oldest first."""
        return sorted((file.parent for file in self.results.glob("*/*/experiment.json")), key=lambda run: run.name)

    def host(self, name):
        """In the newest run."""
        return Host(self.runs[-1] / name)


def on(lab, host, command):
    """Run a shell command on a lab host, and return its output."""
    ssh = ["ssh", "-F", lab.ssh_config, host, command]
    done = subprocess.run(ssh, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
