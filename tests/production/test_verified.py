"""The experiment that verify makes of a stored run."""

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from playbook import Project

from factorbench.run.production.verified import Verified

pytestmark = pytest.mark.slow


def test_another_sensor_gets_its_own_commands_and_no_power_cycle(tmp_path):
    project = Project(tmp_path, {"pi4": {}})
    project.write("cycle.yml", [{"ansible.builtin.debug": {}}])
    experiment = {
        "experiment": "own",
        "workload": {"type": "command", "run": """echo '{"score": 1}' # {{ inventory_hostname }}"""},
        "response": {"metric": "score", "goal": "maximize"},
        "recovery": {"power_cycle": "cycle.yml"},
    }
    project.run(experiment | {"replicates": 1})
    for host in ("pi4", "pi5"):
        variables = {"inventory_hostname": host, "inventory_dir": str(tmp_path), "hostvars": {"localhost": {}}}
        loader = DataLoader()
        definition = Verified(
            variables | {"verify_folder": str(project.host("pi4").path)}, loader, Templar(loader), tmp_path
        )
        definition.read()
        verified = definition.load().experiment
        assert (verified.workload.run[-3:], verified.recovery.power_cycle) == (host, None)
