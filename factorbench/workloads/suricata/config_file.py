"""A suricata.yaml, made fit for a trial: one interface, and every file that it writes in the trial's folder."""

import copy
import glob
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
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

Files = Callable[[Path], Mapping[Path, bytes]]
"""Gives the files of a path or pattern."""

_FOLDERS = ("dir", "certs-log-dir", "log-dir")
# Suricata would send each packet on, out of another interface.
_FORWARDING = ("copy-mode", "copy-iface")
# Rules come from the workload's `rules`; the others would touch what an installed service owns.
_DROPPED = ("rule-files", "default-rule-path", "default-log-dir", "pid-file", "run-as", "daemon-directory")
_NULL_TAG = "tag:yaml.org,2002:null"
_NULL = {first: [(_NULL_TAG, re.compile(r"(~|null|Null|NULL|)$"))] for first in ("~", "n", "N", "")}


class _Loader(yaml.SafeLoader):
    """To Suricata every value is a text or nothing: `yes` and `010` must come back as they were typed."""

    yaml_implicit_resolvers = _NULL


class _Dumper(yaml.SafeDumper):
    yaml_implicit_resolvers = _NULL

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _local_files(*patterns: Path) -> dict[Path, bytes]:
    # Versions after 8.0 take patterns.
    names = (name for each in patterns for name in (sorted(glob.glob(str(each))) if "*" in each.name else [each]))  # noqa: PTH207
    return {path: path.read_bytes() for path in map(Path, names) if path.is_file()}


def read(path: Path, files: Files = _local_files, also: Sequence[str] = ()) -> dict[str, Any]:
    """With its includes in their places, and then those of `also`. Raises ValueError for one that cannot be used."""
    try:
        if not (found := files(path)):
            raise ValueError("there is no such file.")
        reader = _Reader(path.parent, (_normal(path),), files)
        config = _checked(reader.value(_nodes(*found.values())))
        for name in also:
            reader.include(name, config)
        return config
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None


def _normal(path: Path) -> str:
    return posixpath.normpath(path)


def with_keys(config: dict[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    """As `--set` changes it."""
    changed, reader = copy.deepcopy(config), _Reader(Path(), (), _local_files)
    for key, value in keys.items():
        reader.put(changed, key, yaml.ScalarNode("tag:yaml.org,2002:str", value))
    return changed


@lru_cache(maxsize=32)
def _nodes(text: bytes) -> yaml.Node | None:
    root: yaml.Node | None = yaml.compose(text, _Loader)
    return root


@dataclass(frozen=True)
class _Reader:
    """Reads as Suricata does: a key that comes again replaces the earlier one whole, and a dotted key reaches in."""

    folder: Path
    """The main file's. Every relative include starts here."""
    open_files: tuple[str, ...]
    files: Files

    def value(self, node: yaml.Node | None, into: Any = None) -> Any:
        if isinstance(node, yaml.MappingNode):
            mapping = into if isinstance(into, dict) else {}
            for key, child in node.value:
                self.put(mapping, str(key.value), child)
            return mapping
        if isinstance(node, yaml.SequenceNode):
            return [self.value(child) for child in node.value]
        if node is None or node.tag == _NULL_TAG:
            return None
        return next(iter(self._included(node.value, into)), None) if node.tag == "!include" else node.value

    def put(self, mapping: dict[str, Any], key: str, node: yaml.Node) -> None:
        if key == "include":
            names = self.value(node)
            for name in map(str, filter(None, names if isinstance(names, list) else [names])):
                self.include(name, mapping)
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

    def include(self, name: str, into: dict[str, Any]) -> None:
        if any(value not in (into, None) for value in self._included(name, into)):
            raise ValueError(f"it includes {name}, which holds no mapping of keys to values.")

    def _included(self, name: str, into: Any) -> list[Any]:
        """What each file of that name or pattern holds."""
        if not (found := self.files(self.folder / name)) and "*" not in name:
            where = "the control host does not have. Copy it there" if self.files is _local_files else "is missing"
            raise ValueError(f"it includes {self.folder / name}, which {where}.")
        values = []
        for path, text in found.items():
            if _normal(path) in self.open_files:
                raise ValueError(f"{path} includes itself. Remove that include.")
            try:
                nodes = _nodes(text)
            except yaml.YAMLError as error:
                raise ValueError(f"it includes {path}: {error}") from None
            values.append(replace(self, open_files=(*self.open_files, _normal(path))).value(nodes, into))
        return values


def values(config: dict[str, Any], interface: str) -> dict[str, str]:
    """By dotted key, as they hold for this interface, whose entry is `af-packet.0`."""
    # Suricata still reads the list that `detect` has replaced.
    older = {key: value for entry in config.get("detect-engine") or [] for key, value in _children(entry).items()}
    return _leaves({"detect": older}) | _leaves(config | {"af-packet": [port_entry(config, interface)]})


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


def for_trial(
    config: dict[str, Any], interface: str, event_logs: Mapping[str, Sequence[str]] | None = None, real_port: str = ""
) -> str:
    """`event_logs` names further logs, each with its types of event. `real_port`'s entry is used in place of its own.

    The trial's own outputs come last, so that `--set outputs.N...` means what it does in the user's file.
    """
    own_outputs = [
        {"fast": {"enabled": "yes", "filename": ALERT_LOG}},
        {"eve-log": {"enabled": "yes", "filename": STATS_LOG, "types": [{"stats": {"totals": "yes"}}]}},
    ]
    for name, types in (event_logs or {}).items():
        own_outputs.append({"eve-log": {"enabled": "yes", "filename": name, "types": list(types)}})
    entry = port_entry(config, real_port or interface) | {"interface": interface}
    capture = {key: value for key, value in entry.items() if key not in _FORWARDING}
    logs = [{"console": {"enabled": "yes", "level": "info"}}, {"file": {"enabled": "yes", "filename": _OWN_LOG}}]
    trial = {key: value for key, value in confined(config).items() if key not in _DROPPED}
    trial |= {
        "af-packet": [capture | {"cluster-id": _CLUSTER_ID}],
        "outputs": [*(trial.get("outputs") or []), *own_outputs],
        "stats": {**(config.get("stats") or {}), "enabled": "yes"},
        "logging": {"default-log-level": "config", "outputs": logs},
        # Version 8 would keep compiled patterns in /var/lib/suricata. A delayed engine says that it is ready too soon.
        "detect": {**(config.get("detect") or {}), "sgh-mpm-caching": "no", "delayed-detect": "no"},
        "default-data-dir": "rules",
        "default-rule-path": "rules",
        "unix-command": {"enabled": "no"},
    }
    return as_text(trial)


def as_text(config: Mapping[str, Any]) -> str:
    return yaml.dump(config, Dumper=_Dumper, version=(1, 1), sort_keys=False, width=2**20)


def entry_index(config: dict[str, Any], interface: str) -> int | None:
    names = [entry.get("interface") for entry in config.get("af-packet") or []]
    return next((names.index(name) for name in (interface, "default") if name in names), None)


def port_entry(config: dict[str, Any], interface: str) -> dict[str, Any]:
    """As Suricata reads it: the first entry for this interface, over the one called `default`."""
    named = {entry.get("interface"): entry for entry in reversed(config.get("af-packet") or [])}
    merged = named.get("default", {}) | named.get(interface, {})
    return {"interface": interface} | {key: value for key, value in merged.items() if key != "interface"}


def confined(config: dict[str, Any]) -> dict[str, Any]:
    """With nothing that writes outside the log folder, or that keeps Suricata from writing there."""
    changed: dict[str, Any] = _in_log_folder(config)
    if outputs := changed.get("outputs"):
        changed["outputs"] = [_confined_output(output) for output in outputs]
    if _children(security := changed.get("security")).get("landlock"):
        changed["security"] = _children(security) | {"landlock": {"enabled": "no"}}
    if sets := _children(config.get("datasets")):
        folder = str(config.get("default-data-dir") or "")
        changed["datasets"] = {name: _only_read(_children(keys), folder) or keys for name, keys in sets.items()}
    return changed


def _confined_output(output: dict[str, Any]) -> dict[str, Any]:
    """Test alerts do not belong in the syslog, socket or server that real ones go to. A file takes its place."""
    name, keys = next(iter(output.items()), ("", None))
    keys = _children(keys)
    if name in ("syslog", "alert-prelude"):
        return {"fast": {"enabled": keys.get("enabled", "no"), "filename": f"{name}.log"}}
    if name == "lua":  # A script can write anywhere.
        return {name: {"enabled": "no"}}
    if name == "eve-log" or "filetype" in keys:
        # `type` is the older name of `filetype`, and `redis` may hold a password.
        kept = {key: value for key, value in keys.items() if key not in ("type", "redis")}
        return {name: kept | ({"filetype": "regular"} if keys.keys() & {"type", "filetype"} else {})}
    return output


def _only_read(keys: dict[str, Any], folder: str) -> dict[str, Any]:
    """A data set, or the section on those of the rules. Suricata would write a set back as it ends."""
    kept = {key: value for key, value in keys.items() if key not in ("state", "save", "allow-absolute-filenames")}
    if file := keys.get("state") or keys.get("load"):
        kept["load"] = posixpath.join(folder, str(file))
    return kept | ({"allow-absolute-filenames": "no"} if "allow-absolute-filenames" in keys else {})


def _in_log_folder(node: Any) -> Any:
    """Suricata puts a bare name there."""
    if isinstance(node, list):
        return [_in_log_folder(entry) for entry in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _in_log_folder(value) for key, value in node.items()}
    if isinstance(node.get("filename"), str):
        moved["filename"] = PurePosixPath(node["filename"]).name
    return moved | {key: "." for key in _FOLDERS if isinstance(node.get(key), str)}
