"""The files through which a device's own boot sets what a reboot forgets."""

import shlex
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from factorbench.device import agent
from factorbench.errors import FactorbenchError
from factorbench.settings import SETTINGS, Setting

VERBS = agent.SCRIPTS / "apply/applied.bash"
LIST = "/etc/factorbench/settings"
UNIT = "factorbench-settings.service"
RIVALS = {"irqbalance.service": "irq_affinity", "ondemand.service": "governor"}
"""Units that would overwrite a kind of setting, whatever the order. Ubuntu's ondemand acts seconds late."""

_SCRIPT = "/usr/local/lib/factorbench/at_boot.bash"
_SYSCTL = "/etc/sysctl.d/90-factorbench.conf"
_HEADING = "# Written by `factorbench apply --persist`. `factorbench apply --undo` removes it."
_PATIENCE_S = 60
_UNIT_TEXT = f"""{_HEADING}
[Unit]
Description=The settings that factorbench advised
# After the units that set the same things.
After=network.target swap.target systemd-sysctl.service tuned.service cpufrequtils.service raspi-config.service
After=dphys-swapfile.service nvpmodel.service nvzramconfig.service
Before=suricata.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/bash {_SCRIPT}
TimeoutStartSec=300

[Install]
WantedBy=multi-user.target"""


@dataclass(frozen=True)
class PortSetting:
    port: str
    """By MAC address where that is dependable. Empty for a setting that belongs to no port."""
    setting: Setting


def on_port(setting: Setting, interface: str, given: str, address: str) -> PortSetting:
    """`given` is the inventory's word for the interface."""
    port = address or interface
    for name in filter(None, (given, interface)):
        setting = Setting(setting.kind, setting.parameter.key_by_address(name, port), setting.value)
    is_own = setting.parameter.on_interface or (port and f"/{port}/" in setting.key)
    return PortSetting(port if is_own else "", setting)


def in_order(settings: Iterable[PortSetting]) -> list[PortSetting]:
    """Of two for the same thing, the later one counts."""
    latest = {(each.port, each.setting.kind, each.setting.key): each for each in settings}
    return sorted(latest.values(), key=lambda each: each.setting.parameter.rank)


def listed(text: str, host: str) -> list[PortSetting]:
    """What an earlier --persist put in the device's list."""
    try:
        words = shlex.split(text, comments=True)
        lines = list(zip(*[iter(words)] * 5, strict=True))
        if any(verb != "setting" or kind not in SETTINGS for verb, _, kind, _, _ in lines):
            raise ValueError
    except ValueError:
        raise FactorbenchError(
            f"{host}: {LIST} has a line that is not `setting PORT KIND KEY VALUE` of a known kind. "
            "Mend it, or run apply --undo first."
        ) from None
    return [PortSetting(port, Setting(*rest)) for _, port, *rest in lines]


def overwriting(settings: Iterable[PortSetting], starting: Iterable[str]) -> list[str]:
    """Those of the units that start at boot which would undo one of the settings."""
    kinds = {each.setting.kind for each in settings}
    return [unit for unit in starting if RIVALS[unit] in kinds]


def held_back(unit: str) -> Setting:
    """The file that keeps a unit from starting while there are settings to set."""
    text = f"{_HEADING}\n[Unit]\nConditionPathExists=!{LIST}"
    return Setting("placed", f"/etc/systemd/system/{unit}.d/factorbench.conf", text)


def files(settings: Iterable[PortSetting], applied: str) -> list[Setting]:
    """The unit is enabled last. It sets the sysctls too, since a later file or a late module would defeat sysctl.d."""
    forgotten = in_order(each for each in settings if not each.setting.parameter.outlasts_reboot)
    if not forgotten:
        return []
    sysctls = [each.setting for each in forgotten if each.setting.kind == "sysctl" and not each.port]
    lines = (shlex.join(["setting", each.port, *astuple(each.setting)]) for each in forgotten)
    script = "".join(file.read_text() for file in (VERBS, VERBS.with_name("at_boot.bash")))
    call = f'set_at_boot {shlex.quote(applied)} "${{FACTORBENCH_SYSROOT-}}"{LIST} {_PATIENCE_S}'
    texts = {
        _SYSCTL: sysctls and "\n".join([_HEADING, *(f"{s.key} = {' '.join(s.value.split())}" for s in sysctls)]),
        _SCRIPT: f"{_HEADING}\n{agent.source()}{script}{call}",
        LIST: "\n".join([_HEADING, f"# {UNIT} sets these at each boot: PORT KIND KEY VALUE.", *lines]),
        f"/etc/systemd/system/{UNIT}": _UNIT_TEXT,
        f"/etc/systemd/system/multi-user.target.wants/{UNIT}": f"-> /etc/systemd/system/{UNIT}",
    }
    return [Setting("placed", path, str(text)) for path, text in texts.items() if text]
