"""A tuned profile for the settings that tuned can express."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from factorbench.experiment.withheld import holds_mask
from factorbench.fields import members
from factorbench.settings import Setting
from factorbench.settings.sysctl import Sysctl
from factorbench.text import printable

# tuned ends a value at '#', expands '${', and parts a key from its value at '='.
_TAKEN_AS_IT_IS = re.compile(r"[^#$=;\x00-\x1f]+")
# tuned 2.20 refuses other names, and fails on channels.rx where the driver counts them as combined.
_ETHTOOL = re.compile(
    r"features\..*|pause\.(autoneg|rx|tx)|ring\.(rx|tx|rx-mini|rx-jumbo)|channels\.combined"
    r"|coalesce\.(adaptive-[rt]x|[rt]x-(usecs|frames)(-irq|-low|-high)?)"
)


def profile(settings: Iterable[Setting], interface: str, mac: str) -> str:
    """Empty where it can express none."""
    sections: dict[str, dict[str, str]] = {name: {} for name in ("sysctl", "cpu", "net", "sysfs")}
    left_out = []
    for setting in settings:
        key = setting.key.replace(f"/{mac}/", f"/{interface}/")
        option = _option(setting.kind, key, setting.value, interface)
        if option is None or holds_mask(setting.value) or not all(map(_TAKEN_AS_IT_IS.fullmatch, option)):
            left_out.append(printable(f"{setting.kind} {setting.parameter.name}".strip()))
            continue
        section, name, value = option
        # One option of [net] holds all the values of its group.
        earlier = sections[section].get(name, "") if section == "net" else ""
        sections[section][name] = f"{earlier} {value}".strip()
    if not any(sections.values()):
        return ""
    if sections["net"]:
        # Dynamic tuning would slow an idle link to 100 Mbit/s.
        sections["net"] = {"devices": interface, "dynamic": "false", **sections["net"]}
    lines = [f"# Not in this profile, since tuned cannot express it: {', '.join(left_out)}."] * bool(left_out)
    for section, options in {"main": {"summary": "The settings that factorbench advised"}, **sections}.items():
        lines += ["", f"[{section}]", *(f"{name}={value}" for name, value in options.items())] if options else []
    return "\n".join(lines) + "\n"


def _option(kind: str, key: str, value: str, interface: str) -> tuple[str, str, str] | None:
    queues = f"/sys/class/net/{interface}/queues/rx-*"
    match kind:
        case "sysctl":
            path = Sysctl(key).path
            return None if "." in path else ("sysctl", path.replace("/", "."), value)
        case "file" if key.startswith("/proc/sys/") and not re.search(r"[*?[]", key):
            return _option("sysctl", str(PurePosixPath(key).relative_to("/proc/sys")), value, interface)
        case "file" if key.startswith("/sys/"):
            return "sysfs", key, value
        case "governor":
            return "cpu", "governor", value
        case "ethtool" if interface and value != "max" and _ETHTOOL.fullmatch(key):
            group, _, name = key.partition(".")
            return "net", group, f"{name} {value}"
        case "rx_queues" if interface:
            return "sysfs", f"{queues}/{key}", value
        case "rps" if interface and ";" not in value:
            return "sysfs", f"{queues}/rps_cpus", _mask(value)
    return None


def _mask(cpus: str) -> str:
    """In the kernel's groups of 32 bits."""
    bits = 0 if cpus == "none" else sum(1 << cpu for cpu in members(cpus, 2**16))
    return ",".join(f"{bits >> shift & 0xFFFFFFFF:x}" for shift in reversed(range(0, bits.bit_length() or 1, 32)))
