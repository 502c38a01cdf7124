"""A suricata.yaml, made fit for a trial: one interface, and every file that it writes in the trial's folder."""

import re
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

ALERT_LOG = "factorbench-alerts.log"
STATS_LOG = "factorbench-stats.json"

_PLACES = ("filename", "dir", "certs-log-dir", "log-dir")
# Suricata would send each packet on, out of another interface.
_FORWARDING = ("copy-mode", "copy-iface")
# Rules come from the workload's `rules`; the others would touch what an installed service owns.
_DROPPED = ("rule-files", "default-rule-path", "default-log-dir", "pid-file", "run-as")
_NULL = {first: [("tag:yaml.org,2002:null", re.compile(r"(~|null|Null|NULL|)$"))] for first in ("~", "n", "N", "")}


class _Loader(yaml.SafeLoader):
    """To Suricata every value is a text or nothing: `yes` and `010` must come back as they were typed."""

    yaml_implicit_resolvers = _NULL


class _Dumper(yaml.SafeDumper):
    yaml_implicit_resolvers = _NULL

    def ignore_aliases(self, data: Any) -> bool:
        return True


def read(path: Path) -> dict[str, Any]:
    """Raises ValueError for a file that cannot be used."""
    try:
        return _parse(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None


@lru_cache(maxsize=8)
def _parse(text: bytes) -> dict[str, Any]:
    if re.search(rb"^(include:|[^#\n]*!include\s)", text, re.MULTILINE):
        raise ValueError("it includes other files, which are not copied to the sensor. Merge them into it.")
    config = yaml.load(text, _Loader)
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


def for_trial(config: dict[str, Any], interface: str) -> str:
    """The trial's own outputs come last, so that `--set outputs.N...` means what it does in the user's file."""
    own_outputs = [
        {"fast": {"enabled": "yes", "filename": ALERT_LOG}},
        {"eve-log": {"enabled": "yes", "filename": STATS_LOG, "types": [{"stats": {"totals": "yes"}}]}},
    ]
    trial = {key: _confined(value) for key, value in config.items() if key not in _DROPPED}
    trial |= {
        "af-packet": [_capture(config.get("af-packet") or [], interface)],
        "outputs": [*(trial.get("outputs") or []), *own_outputs],
        "stats": {**(config.get("stats") or {}), "enabled": "yes"},
        "logging": {"default-log-level": "info", "outputs": [{"console": {"enabled": "yes"}}]},
        # Version 8 would keep compiled patterns in /var/lib/suricata, and rules' data sets are saved there too.
        "detect": {**(config.get("detect") or {}), "sgh-mpm-caching": "no"},
        "default-data-dir": ".",
        "unix-command": {"enabled": "no"},
    }
    return yaml.dump(trial, Dumper=_Dumper, version=(1, 1), sort_keys=False, width=2**20)


def _capture(entries: list[dict[str, Any]], interface: str) -> dict[str, Any]:
    """The entry for this interface, or else the first, over the file's defaults."""
    named = {entry.get("interface"): entry for entry in entries}
    merged = {"cluster-id": "99", "cluster-type": "cluster_flow", "defrag": "yes"} | named.pop("default", {})
    merged |= named.get(interface) or next(iter(named.values()), {})
    return {"interface": interface} | {k: v for k, v in merged.items() if k not in ("interface", *_FORWARDING)}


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
