"""Give a sensor a verdict's settings, or take back what was given."""

import difflib
import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from factorbench.analysis.study import as_text
from factorbench.device import config_files, leases
from factorbench.device.agent import Lease, Reply, Request, ask, ask_each
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control
from factorbench.experiment.secrets import MASK, hide
from factorbench.experiment.withheld import holds_mask
from factorbench.report import config_diffs
from factorbench.run.production import persisting
from factorbench.run.production.advised import Advised
from factorbench.run.production.persisting import PortSetting
from factorbench.run.production.service import PATCH, Service, is_in_the_file
from factorbench.run.teardown.restoring import SILENCE_S, Maintenance
from factorbench.settings import SETTINGS, Setting
from factorbench.settings.config import Config
from factorbench.text import printable
from factorbench.workloads.suricata import Suricata

_APPLIED = "applied"
_LONGEST_DIFF = 100


def applied_record(state: str) -> str:
    return f"{state}/{_APPLIED}/settings"


def with_verbs(request: Request) -> Request:
    return request.add("eval", persisting.VERBS.read_text())


def title(kind: str, key: str) -> str:
    name = SETTINGS[kind](key).name if kind in SETTINGS else key
    return name if kind == "placed" else f"{kind} {name}".strip()


@dataclass(frozen=True)
class Applying(Maintenance):
    """With `check`, it says what would change and writes nothing."""

    controls: Sequence[Control]
    check: bool
    secret: Sequence[int] = ()
    """Which of `controls` hold a secret. Neither it nor the value that it replaces is shown."""

    def _is_secret(self, kind: str, key: str) -> bool:
        targets = (target for index in self.secret for target in self.controls[index].all_targets)
        return any((t.kind, t.parameter.key if t.parameter else t.key) == (kind, key) for t in targets)

    def _say(self, text: str) -> None:
        self.lines.append(f"{self.definition.host}  {printable(text)}")

    def _ask(self, request: Request, lease: Lease) -> Reply:
        return ask(self.shell, lease, request, SILENCE_S + leases.RESTORE_S)

    def _place(self) -> tuple[str, str, str]:
        return leases.place("sensor", self.definition.host, self.definition.wiring(), local=self.local)

    @contextmanager
    def _held(self, lease: Lease, probed: Reply) -> Iterator[Request]:
        """Leaving puts back whatever is still in the lease's record."""
        if self.check:
            if "root.holder" in probed or "user.holder" in probed:
                self._say("A run holds this sensor, or was killed on it, so its values may be a trial's.")
            yield with_verbs(Request())
            return
        leases.clear_other_home(self.shell, lease, probed, lease.host, SILENCE_S)
        claimed = leases.claim(self.shell, lease, probed, lease.host, SILENCE_S)
        try:
            # Its values would pass for the originals.
            if "unrestored" in claimed:
                raise FactorbenchError(f"An earlier run left {lease.host} changed: {claimed['unrestored']}")
            yield with_verbs(Request(lease, with_interface=False))
        finally:
            left = leases.leave(self.shell, lease, SILENCE_S)
            self.lines.extend([*leases.spared(left, lease.host), *leases.unrestored(left, lease.host)])

    def _known(self) -> Iterator[Control]:
        for control in self.controls:
            if holds_mask(control.model_dump_json()):
                self._say(f"Not applied: {control.label}. It holds a secret, which results do not keep.")
            else:
                yield control

    def _settings(self, controls: Sequence[Control]) -> Iterator[Setting]:
        named = {control.name: control.value for control in controls if control.name}
        for control in controls:
            yield from (target.setting(control.value, named) for target in control.all_targets if target.set_by_agent)

    def _tasks(self, controls: Sequence[Control]) -> list[dict[str, Any]]:
        return [
            {"read": str(target.tasks.read), "apply": target.key, "level": control.value, "reboot": control.reboot}
            for control in controls
            for target in control.all_targets
            if target.tasks
        ]

    def apply(
        self, workload: Mapping[str, object] | None, *, persist: bool, advised: Advised | None = None
    ) -> dict[str, Any]:
        """All settings or none. `workload` has the workload's options, for when `advised` is not at hand."""
        host, name, given = self._place()
        controls = list(self._known())
        settings = list(self._settings(controls))
        on_interface = any(setting.parameter.on_interface for setting in settings)
        if on_interface and not given:
            raise FactorbenchError(f"inventory: {host}: these settings need capture_interface. Add it.")
        with self._on(host):
            request = with_verbs(Request()).add("report_volatile_root")
            if given and settings:
                request.add("use_interface", given).add("report_address")
            probed = leases.probe(self.shell, name, SILENCE_S, request)
            if persist and "volatile_root" in probed:
                raise FactorbenchError(
                    f"{host}: --persist cannot last, since its root file system is kept in memory, as under "
                    "raspi-config's overlay. Nothing was changed. Turn the overlay off, reboot, and apply again."
                )
            interface, address = probed.get("interface", ""), probed.get("address", "")
            placed = persisting.in_order(persisting.on_port(each, interface, given, address) for each in settings)
            ports = [(interface, given)] if any(each.port for each in placed) else []
            leases.guard(probed, host, self.definition.wiring(), settings, *ports)
            service = self._service(advised, interface or given)
            lease = leases.lease_for(probed, host, name, "", self.owner, need_root=bool(settings or service))
            applied = applied_record(lease.folder.rpartition("/")[0])
            files = self._boot_files(lease, applied, placed) if persist and settings else []
            with self._held(lease, probed) as request:
                changed = self._set(request, lease, applied, [*placed, *files], service)

        if persist and ports and not address:
            self._say(f"{interface} has no dependable MAC address of its own, so each boot finds it by its name.")
        if "volatile_root" in probed:
            self._say("A reboot forgets all of this, files too: the root file system is kept in memory.")
        elif not persist and not all(setting.parameter.outlasts_reboot for setting in settings):
            self._say("A reboot forgets the kernel's settings. --persist keeps them.")
        if any(control.reboot for control in self.controls):
            self._say("Some of these take effect at the next reboot.")
        for task in self._tasks(controls) if persist else ():
            self._say(f"Not set at boot: what {task['apply']} sets. It lasts only if those tasks make it last.")
        troubles = self._left_undone(workload, advised, has_service=bool(service))
        if len(controls) < len(self.controls) and not self.check:
            troubles.append(f"{host}: the settings that hold a secret are not applied. The others are.")
        tasks = self._to_run(self._tasks(controls), applied, lease)
        return {"changed": changed, "tasks": tasks, "troubles": troubles}

    def _left_undone(
        self, workload: Mapping[str, object] | None, advised: Advised | None, *, has_service: bool
    ) -> list[str]:
        """Tells which options only the user can set. Returns a trouble if the verdict advises to change one of them."""
        if workload is None and not advised:
            self._say("Not applied: the workload's own options, if it has any. They are in settings/workload.yml.")
            return []
        options = advised.options if advised else workload or {}
        left = {key: level for key, level in options.items() if not (has_service and is_in_the_file(key))}
        if left:
            why = "they are no keys of its file" if has_service else "you start the workload yourself"
            listed = ", ".join(f"{key} = {as_text(level)}" for key, level in left.items())
            self._say(f"Not applied, since {why}: {listed}. See 'How to apply' in final.log.")
        elif not (self.controls or has_service):
            self._say("The verdict has no settings for the device.")
        missing = [key for key in left if not advised or key in advised.changes]
        if self.check or not missing:
            return []
        return [f"{self.definition.host}: the advice for {', '.join(missing)} is left to you. The rest is applied."]

    def _service(self, advised: Advised | None, test_port: str) -> Service | None:
        """Raises, before anything is changed, where its file cannot take the advice."""
        if not (advised and isinstance(workload := advised.workload, Suricata) and workload.service):
            return None
        # A name that the unit does not capture on stands for its first port, as it did in the run.
        is_a_name = test_port and ":" not in test_port
        service = Service.read(
            self.shell, workload, test_port if is_a_name or not workload.installed else workload.installed.port
        )
        service.texts()
        return service

    def _put_in_force(self, service: Service, lease: Lease) -> tuple[list[str], bool]:
        """Returns the keys of its patches in the lease's record, and whether anything has changed, or would."""
        before, after = service.texts()
        is_running = service.is_running
        restarts = is_running and (before != after or bool(service.lacks()))
        if self.check:
            self._say(f"{service.path} {'has the advice already' if before == after else 'would be patched'}")
            self.lines.extend(
                f"    {printable(line)}" for line in config_diffs.unified("", before, after).splitlines()[3:]
            )
            if restarts:
                self._say(f"{service.unit} would be restarted")
            return [], restarts or before != after
        keys = [service.patch(lease, before, after)] if before != after else []
        if restarts:
            service.restart(lease)
        self._say(f"{service.path} {'is patched, and suricata -T accepts it' if keys else 'has the advice already'}")
        if is_running:
            self._say(f"{service.unit} {'was restarted, and ' if restarts else ''}runs with the advice")
        else:
            self._say(f"{service.unit} is not running, and was left so. It has the advice from its next start.")
        return keys, restarts or bool(keys)

    def _to_run(self, tasks: list[dict[str, Any]], applied: str, lease: Lease) -> list[dict[str, Any]]:
        for task in tasks if self.check else ():
            level = MASK if self._is_secret("tasks", task["apply"]) else as_text(task["level"])
            self._say(f"{task['apply']} would be run with {level}.")
        return [task | {"record": applied, "as_root": lease.as_root} for task in tasks if not self.check]

    def _boot_files(self, lease: Lease, applied: str, placed: Sequence[PortSetting]) -> list[PortSetting]:
        state = lease.folder.rpartition("/")[0]
        boot = self._ask(with_verbs(Request()).add("report_boot", state, persisting.LIST, *persisting.RIVALS), lease)
        if "pinned_clocks" in boot:
            self._say("Not set at boot: jetson_clocks, which prepare.yml ran. Run it from a unit of your own.")
        at_boot = []
        for each in persisting.in_order([*persisting.listed(boot["persisted"], lease.host), *placed]):
            parameter = each.setting.parameter
            if isinstance(parameter, Config) and parameter.dotted and not parameter.outlasts_reboot:
                self._say(f"Not set at boot: {parameter.name}. A boot cannot edit one key, but can write a template.")
            else:
                at_boot.append(each)
        files = persisting.files(at_boot, applied)
        if files and "systemd" not in boot:
            raise FactorbenchError(
                f"{lease.host}: --persist needs a device that boots with systemd, and no network namespace. "
                "Nothing was changed. Apply without --persist, and again after each boot."
            )
        for unit in persisting.overwriting(placed, (unit for unit in persisting.RIVALS if f"starts.{unit}" in boot)):
            self._say(f"{unit} would overwrite {persisting.RIVALS[unit]}, so it is kept from starting until --undo.")
            files.insert(0, persisting.held_back(unit))
        return [PortSetting("", file) for file in files]

    def _set(
        self, request: Request, lease: Lease, applied: str, placed: Sequence[PortSetting], service: Service | None
    ) -> bool:
        def for_each(request: Request, verb: str, *first: str, with_value: bool = False) -> Request:
            """`first` may hold {}, for the setting's number."""
            for index, each in enumerate(placed):
                words = [each.setting.kind, each.setting.key]
                if with_value:
                    words.append(each.setting.value)
                request.add("use_port", each.port).add(verb, *(w.replace("{}", str(index)) for w in first), *words)
            return request

        for_each(request, "check_setting", "refused.{}", with_value=True)
        before = self._ask(for_each(request, "read_setting", "held.{}"), lease)
        if refusals := [
            f"{lease.host}: {title(each.setting.kind, each.setting.key)} cannot be set: "
            + printable(hide(why, [str(self.controls[place].value) for place in self.secret]))
            for index, each in enumerate(placed)
            if (why := before[f"refused.{index}"])
        ]:
            raise FactorbenchError(
                "\n".join([*refusals, "Nothing was changed. Mend that, or take it out of vars.yml."])
            )
        after = Reply()
        if not self.check:
            request = for_each(with_verbs(Request(lease)), "remember_setting")
            for_each(request, "spare_applied", applied, with_value=True)
            for_each(request, "apply_setting", with_value=True)
            after = self._ask(for_each(request, "read_setting", "held.{}"), lease)
        # It restarts under the new device settings, and a failure takes those back too.
        patches, is_service_changed = self._put_in_force(service, lease) if service else ([], False)
        if not self.check:
            request = for_each(with_verbs(Request(lease)), "keep_applied", applied).add("use_port", "")
            for key in patches:
                request.add("keep_applied", applied, PATCH, key).add("let_stay", PATCH, key)
            self._ask(for_each(request, "let_stay"), lease)
        told = (
            self._tell(each.setting, before[f"held.{index}"], after.get(f"held.{index}"))
            for index, each in enumerate(placed)
        )
        return any([*told, is_service_changed])

    def _tell(self, setting: Setting, before: str, after: str | None) -> bool:
        """Returns whether it has changed, or would."""
        name, holds = title(setting.kind, setting.key), setting.parameter.holds
        changes = not holds(setting.value, before) if after is None else after != before
        is_secret = self._is_secret(setting.kind, setting.key)
        is_text = is_secret or setting.kind == "placed" or "\n" in before + setting.value
        said = name if is_text else f"{name} = {setting.value}"
        if after is not None and not holds(setting.value, after):
            self._say(f"Not as asked: {said}. The device holds {'another text' if is_text else after}.")
        elif not changes:
            self._say(f"{said} (as it was)")
        elif is_text:
            self._say(f"{said} {'would be' if self.check else 'is'} written")
            if not is_secret:
                self._show_diff(before, setting.value)
        else:
            self._say(f"{said} ({'would change from' if self.check else 'was'} {before})")
        return changes

    def _show_diff(self, before: str, after: str) -> None:
        diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm=""))[2:]
        if self.check and len(diff) <= _LONGEST_DIFF:
            self.lines.extend(f"    {printable(line)}" for line in diff)

    def undo(self) -> dict[str, Any]:
        """Put back what was there before any apply. Returns the user's tasks to run, and what is not back."""
        host, name, _ = self._place()
        tasks, troubles = [], []
        with self._on(host):
            homes = leases.probe(self.shell, _APPLIED, SILENCE_S)
            possible = ["root"] if homes["uid"] == "0" else ["root", "user"]
            used = [home for home in possible if f"{home}.used" in homes]
            for home in used:
                probed = leases.probe(self.shell, name, SILENCE_S)
                lease = leases.lease_for(probed, host, name, "", self.owner, need_root=home == "root")
                applied = applied_record(probed[f"{home}.state"])
                with self._held(lease, probed) as request:
                    request.add("report_applied", applied).add("report_configs", applied)
                    reply = self._ask(request if self.check else request.add("undo_applied", applied), lease)
                known, left = self._tell_undone(reply)
                tasks += self._to_run(known, applied, lease)
                troubles += left
        if not used:
            self._say("Nothing has been applied, so there is nothing to undo.")
        return {"changed": bool(used), "tasks": tasks, "troubles": troubles}

    def _tell_undone(self, reply: Reply) -> tuple[list[dict[str, Any]], list[str]]:
        """Only task files that the given settings name are run: a device never chooses what the control host runs."""
        known, tasks = {task["apply"]: task for task in self._tasks(self.controls)}, []
        troubles = leases.unrestored(reply, self.definition.host)
        in_files = config_files.values_put_back(config_files.offers(reply))
        for entry in (key.removesuffix(".kind") for key in reply if key.endswith(".kind")):
            kind, key, original, present = (reply[f"{entry}.{part}"] for part in ("kind", "key", "original", "present"))
            name, verb = title(kind, key), "would be" if self.check else "is"
            if kind == "config" and key in in_files:
                present, original = in_files[key]
                if present == original:
                    self._say(f"{name} stays as it is now")
            if kind == "tasks" and key in known:
                tasks.append(known[key] | {"level": json.loads(original)})
            elif kind == "tasks":
                troubles.append(f"What {key} set is not undone. Name the folder of the verdict that applied it.")
            elif f"{kind} {key} could not" in reply.get("unrestored", ""):
                continue
            elif kind == PATCH:
                path, unit, _ = shlex.split(key)
                self._say(f"{path} {verb} put back" + (f", and {unit} restarted" if present == "on" else ""))
            elif present == original:
                continue
            elif kind == "placed" or self._is_secret(kind, key) or "\n" in original + present:
                self._say(f"{name} {verb} {'put back' if original else 'removed'}")
            else:
                self._say(f"{name} = {original} ({'would change from' if self.check else 'was'} {present})")
        return tasks, troubles

    def note_task(self, task: Mapping[str, Any], current: object, then: str) -> None:
        """Act on what the user's `read` tasks found: `save` it, `compare` it with the level, or also `forget` it."""
        file, level = task["apply"], as_text(task["level"])
        if current is None:
            raise FactorbenchError(f"{task['read']} did not set 'current'. Mend it.")
        is_there = as_text(current).strip() == level.strip()
        found = as_text(current)
        if self._is_secret("tasks", file):
            level, found = MASK, "another value"
        request = with_verbs(Request())
        if then == "save":
            request.add("remember_task", task["record"], file, json.dumps(current))
        elif is_there or task["reboot"]:
            self._say(f"tasks {file} = {level}")
        elif then == "compare":
            self._say(f"Not as asked: tasks {file} = {level}. The device holds {found}.")
        else:
            raise FactorbenchError(f"{self.definition.host}: {file} was given {level}, and the device reads {found}.")
        if then == "forget":
            request.add("forget_task", task["record"], file)
        if then != "compare":
            with self._on(self.definition.host):
                ask_each(self.shell, [request], as_root=task["as_root"], seconds=SILENCE_S)[0].checked()
