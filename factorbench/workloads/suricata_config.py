"""A suricata.yaml, made fit for a trial: one interface, and every file that it writes in the trial's folder."""

import glob
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

ALERT_LOG = "factorbench-alerts.log"
STATS_LOG = "factorbench-stats.json"
_OWN_LOG = "factorbench-suricata.log"
# Where a Suricata on another port has the same one, the later to start falls back to one thread.
_CLUSTER_ID = "64251"

_PLACES = ("filename", "dir", "certs-log-dir", "log-dir")
# Suricata would send each packet on, out of another interface.
_FORWARDING = ("copy-mode", "copy-iface")
# Rules come from the workload's `rules`; the others would touch what an installed service owns.
_DROPPED = ("rule-files", "default-rule-path", "default-log-dir", "pid-file", "run-as")
_NULL_TAG = "tag:yaml.org,2002:null"
_NULL = {first: [(_NULL_TAG, re.compile(r"(~|null|Null|NULL|)$"))] for first in ("~", "n", "N", "")}


class _Loader(yaml.SafeLoader):
    """To Suricata every value is a text or nothing: `yes` and `010` must come back as they were typed."""

    yaml_implicit_resolvers = _NULL


class _Dumper(yaml.SafeDumper):
    yaml_implicit_resolvers = _NULL

    def ignore_aliases(self, data: Any) -> bool:
        return True


def read(path: Path) -> dict[str, Any]:
    """With its includes in their places. Raises ValueError for a file that cannot be used."""
    try:
        return _checked(_Reader(path.parent, (path.resolve(),)).value(_nodes(path.read_bytes())))
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None


@lru_cache(maxsize=32)
def _nodes(text: bytes) -> yaml.Node | None:
    root: yaml.Node | None = yaml.compose(text, _Loader)
    return root


@dataclass(frozen=True)
class _Reader:
    """Reads as Suricata does: a key that comes again replaces the earlier one whole, and a dotted key reaches in."""

    folder: Path
    """The main file's. Every relative include starts here."""
    open_files: tuple[Path, ...]

    def value(self, node: yaml.Node | None, into: Any = None) -> Any:
        if isinstance(node, yaml.MappingNode):
            mapping = into if isinstance(into, dict) else {}
            for key, child in node.value:
                self._put(mapping, str(key.value), child)
            return mapping
        if isinstance(node, yaml.SequenceNode):
            return [self.value(child) for child in node.value]
        if node is None or node.tag == _NULL_TAG:
            return None
        return self._included(self.folder / node.value, into) if node.tag == "!include" else node.value

    def _put(self, mapping: dict[str, Any], key: str, node: yaml.Node) -> None:
        if key == "include":
            names = self.value(node)
            for name in map(str, filter(None, names if isinstance(names, list) else [names])):
                # Versions after 8.0 take patterns.
                found = sorted(glob.glob(name, root_dir=self.folder)) if "*" in name else [name]  # noqa: PTH207
                if any(self._included(self.folder / each, mapping) not in (mapping, None) for each in found):
                    raise ValueError(f"it includes {name}, which holds no mapping of keys to values.")
            return
        *parents, last = key.split(".")
        place: Any = mapping
        try:
            for part in parents:
                index = int(part) if isinstance(place, list) else part
                if isinstance(place, dict) and place.get(part) is None:
                    place[part] = {}
                place = place[index]
            earlier = place.get(last) if parents and isinstance(place, dict) else None
            index = int(last) if isinstance(place, list) else last
            place[index] = None
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"'{key}' leads to nothing that it has. Check the file with suricata -T.") from None
        place[index] = self.value(node, earlier)

    def _included(self, path: Path, into: Any) -> Any:
        if path.resolve() in self.open_files:
            raise ValueError(f"{path} includes itself. Remove that include.")
        if not path.is_file():
            raise ValueError(f"it includes {path}, which the control host does not have. Copy it there.")
        try:
            nodes = _nodes(path.read_bytes())
        except yaml.YAMLError as error:
            raise ValueError(f"it includes {path}: {error}") from None
        return replace(self, open_files=(*self.open_files, path.resolve())).value(nodes, into)


def values(config: dict[str, Any], interface: str) -> dict[str, str]:
    """By dotted key, as they hold for this interface, whose entry is `af-packet.0`."""
    # Suricata still reads the list that `detect` has replaced.
    older = {key: value for entry in config.get("detect-engine") or [] for key, value in _children(entry).items()}
    return _leaves({"detect": older}) | _leaves(config | {"af-packet": [_port_entry(config, interface)]})


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, list):
        return {str(index): child for index, child in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _leaves(node: Any, key: str = "") -> dict[str, str]:
    leaves = {key: node} if isinstance(node, str) else {}
    for name, child in _children(node).items():
        leaves |= _leaves(child, f"{key}.{name}" if key else name)
    return leaves


def _checked(config: Any) -> dict[str, Any]:
    if not isinstance(config, dict):
        raise ValueError("it holds no mapping of keys to values. Give a suricata.yaml.")
    for key in ("af-packet", "outputs"):
        entries = config.get(key) or []
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise ValueError(f"'{key}' is not a list of mappings. Check the file with suricata -T.")
    for key in ("detect", "stats"):
        if not isinstance(config.get(key) or {}, dict):
            raise ValueError(f"'{key}' is not a mapping. Check the file with suricata -T.")
    return config


def for_trial(config: dict[str, Any], interface: str, event_logs: Mapping[str, Sequence[str]] | None = None) -> str:
    """`event_logs` names further logs, each with its types of event.

    The trial's own outputs come last, so that `--set outputs.N...` means what it does in the user's file.
    """
    own_outputs = [
        {"fast": {"enabled": "yes", "filename": ALERT_LOG}},
        {"eve-log": {"enabled": "yes", "filename": STATS_LOG, "types": [{"stats": {"totals": "yes"}}]}},
    ]
    for name, types in (event_logs or {}).items():
        own_outputs.append({"eve-log": {"enabled": "yes", "filename": name, "types": list(types)}})
    capture = {key: value for key, value in _port_entry(config, interface).items() if key not in _FORWARDING}
    logs = [{"console": {"enabled": "yes", "level": "info"}}, {"file": {"enabled": "yes", "filename": _OWN_LOG}}]
    trial = {key: _confined(value) for key, value in config.items() if key not in _DROPPED}
    trial |= {
        "af-packet": [capture | {"cluster-id": _CLUSTER_ID}],
        "outputs": [*(trial.get("outputs") or []), *own_outputs],
        "stats": {**(config.get("stats") or {}), "enabled": "yes"},
        "logging": {"default-log-level": "config", "outputs": logs},
        # Version 8 would keep compiled patterns in /var/lib/suricata, and rules' data sets are saved there too.
        "detect": {**(config.get("detect") or {}), "sgh-mpm-caching": "no"},
        "default-data-dir": "rules",
        "default-rule-path": "rules",
        "unix-command": {"enabled": "no"},
    }
    return yaml.dump(trial, Dumper=_Dumper, version=(1, 1), sort_keys=False, width=2**20)


def _port_entry(config: dict[str, Any], interface: str) -> dict[str, Any]:
    """As Suricata reads it: the first entry for this interface, over the one called `default`."""
    named = {entry.get("interface"): entry for entry in reversed(config.get("af-packet") or [])}
    merged = named.get("default", {}) | named.get(interface, {})
    return {"interface": interface} | {key: value for key, value in merged.items() if key != "interface"}


def _confined(node: Any) -> Any:
    """Suricata puts a bare name in its log folder."""
    if isinstance(node, list):
        return [_confined(entry) for entry in node]
    if not isinstance(node, dict):
        return node
    confined = {
        key: PurePosixPath(value).name if key in _PLACES and isinstance(value, str) else _confined(value)
        for key, value in node.items()
    }
    # Test alerts do not belong in the syslog, socket or Redis server that real ones go to.
    return confined | ({"filetype": "regular"} if "filetype" in node else {})
