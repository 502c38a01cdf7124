"""Takes the place of Ansible's own output, which `-v` brings back. The steps of a run print their lines themselves."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins import callback

DOCUMENTATION = """
name: default
type: stdout
short_description: A line per trial, and errors as plain messages
description: Hides the tasks of every playbook but prepare.yml, unless Ansible is run with -v.
extends_documentation_fragment:
  - default_callback
  - result_format_callback
"""

# This file is loaded under the very name of the module that it extends, so that one is read by its path.
_spec = spec_from_file_location("ansible_default_callback", Path(callback.__file__).with_name("default.py"))
assert _spec and _spec.loader
_original = module_from_spec(_spec)
_spec.loader.exec_module(_original)
_AnsibleDefault: Any = _original.CallbackModule

_QUIET_PLAYBOOKS = ("benchmark.yml", "suggest.yml", "verify.yml", "restore.yml", "apply.yml", "rule_costs.yml")
_SILENCED = (
    "v2_playbook_on_play_start",
    "v2_playbook_on_task_start",
    "v2_playbook_on_include",
    "v2_playbook_on_no_hosts_remaining",
    "v2_runner_on_skipped",
    "v2_runner_item_on_ok",
    "v2_runner_item_on_skipped",
    "v2_runner_item_on_failed",
)


class CallbackModule(_AnsibleDefault):  # type: ignore[misc]
    def v2_playbook_on_start(self, playbook: Any) -> None:
        super().v2_playbook_on_start(playbook)
        if self._display.verbosity or not playbook._file_name.endswith(_QUIET_PLAYBOOKS):
            return
        self._shown: set[str] = set()
        for name in _SILENCED:
            setattr(self, name, self._ignore)
        self.v2_runner_on_ok = self._show_debug
        self.v2_playbook_on_stats = self._end  # type: ignore[method-assign]
        self.v2_runner_on_failed = self.v2_runner_on_unreachable = self._show_failure
        self.v2_playbook_on_no_hosts_matched = self._show_no_sensors

    def _end(self, stats: Any) -> None:
        # Loaded by the run's own steps, where this environment has it.
        stopping = sys.modules.get("factorbench.run.stopping")
        if stopping and (status := stopping.exit_status()):
            sys.exit(status)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        super().v2_playbook_on_stats(stats)
        self._end(stats)

    def _ignore(self, *arguments: Any, **options: Any) -> None:
        pass

    def _show_debug(self, result: Any) -> None:
        self._handle_warnings(result.result)
        if result.task.resolved_action == "ansible.builtin.debug" and "msg" in result.result:
            self._display.display(f"{result.host.name}  {result.result['msg']}")

    def _show_failure(self, result: Any, ignore_errors: bool = False) -> None:
        ours = (result.task.resolved_action or "").startswith("factorbench.")
        failures = [item for item in result.result.get("results", [result.result]) if item.get("failed", True)]
        for failure in [] if ignore_errors else failures:
            message = str(failure.get("msg") or "failed")
            text = message if ours else f"{result.host.name}: {result.task.get_name()}: {message}"
            # A mistake in the experiment file is found once per sensor.
            self._show_once(text)

    def _show_once(self, text: str) -> None:
        if text not in self._shown:
            self._shown.add(text)
            self._display.display(text, color=constants.COLOR_ERROR, stderr=True)

    def _show_no_sensors(self) -> None:
        self._show_once("No host is in the group 'sensors'. Name the inventory with -i.")
