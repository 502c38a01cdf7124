"""The lab's namespace hosts log in as root, so no run among them shows a task that forgot to allow sudo."""

import yaml
from playbook import CHECKOUT

# By module, the arguments with which it stays on the control host or runs the user's meter, which gets no root.
WITHOUT_ROOT = {
    "meter": set(),
    "release": {"meter"},
    "restore": {"wiring"},
    "suggest": {"workload"},
    "find_service": {"answer"},
}


def steps(tasks, becomes=False):
    for task in tasks:
        allowed = task.get("become", becomes)
        for part in ("block", "rescue", "always"):
            yield from steps(task.get(part, ()), allowed)
        for key, arguments in task.items():
            if key.startswith("factorbench.bench."):
                yield task["name"], key.rpartition(".")[2], arguments or {}, allowed


def test_every_step_that_reaches_a_device_may_use_sudo():
    reaching = {file.stem for file in CHECKOUT.glob("plugins/action/*.py") if "self.shell" in file.read_text()}
    found = [step for file in CHECKOUT.glob("roles/*/tasks/*.yml") for step in steps(yaml.safe_load(file.read_text()))]
    assert reaching <= {module for _, module, _, _ in found}

    def needs_root(module, arguments):
        words = {*arguments, *map(str, arguments.values())}
        return module in reaching and not (module in WITHOUT_ROOT and WITHOUT_ROOT[module] <= words)

    assert [name for name, module, arguments, allowed in found if needs_root(module, arguments) and not allowed] == []
