"""Suricata as a systemd unit runs it. Its configuration and rules are read on the sensor, and kept in the cache."""

import argparse
import hashlib
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from factorbench.errors import FactorbenchError
from factorbench.fields import Section, as_cpu_list
from factorbench.packets import cache
from factorbench.workloads.base import Device
from factorbench.workloads.suricata import config_file, rule_files

STOCK_CONFIG = "/etc/suricata/suricata.yaml"
_DATA_DIR = "/var/lib/suricata/data"
_OTHER_CAPTURES = ("-q", "-d", "--pcap", "--netmap", "--pfring", "--pfring-int", "--dpdk", "--af-xdp", "--nflog")
_LOADER_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH")
_PROPERTIES = "LoadState,MainPID,ExecStart,Environment,EnvironmentFiles,CPUAffinity"


class Installed(Section):
    """What the run found of the unit."""

    command: tuple[str, ...]
    config_file: str
    port: str
    """The interface that it captures on. Its entry under `af-packet` is the one that is measured and changed."""
    arguments: dict[str, str]
    """The keys that its arguments set, and which its configuration file therefore cannot."""
    environment: dict[str, str]
    cpus: str | None = None
    copy_folder: str
    """On the control host: `suricata.yaml` with its includes in place, and `rules`."""

    @property
    def config(self) -> Path:
        return Path(self.copy_folder, "suricata.yaml")

    @property
    def rules(self) -> Path:
        return Path(self.copy_folder, "rules")


def read(unit: str, device: Device, port: str, *, with_rules: bool) -> Installed:
    """`port` is the test interface. Raises `FactorbenchError` where the unit cannot be measured."""
    try:
        return _read(unit, device, port, with_rules)
    except ValueError as error:
        raise FactorbenchError(f"workload.service: {unit}: {error}") from None


def _read(unit: str, device: Device, test_port: str, with_rules: bool) -> Installed:
    properties = _properties(unit, device)
    variables = _variables(properties, device)
    command = _command(properties, variables, device)
    options = _options(command)
    config = config_file.read(Path(options.config), device.files, also=options.include)
    keys = dict(word.partition("=")[::2] for word in options.set)
    if options.runmode:
        keys["runmode"] = options.runmode
    if options.checksums == "none":
        keys["stream.checksum-validation"] = "no"
    config = config_file.with_keys(config, keys)
    port, entry = _port(options, config, test_port)
    if bpf := " ".join([*options.bpf, *(text.decode() for text in _named(options.bpf_file, device))]).strip():
        entry["bpf-filter"] = bpf
    own_entry = f"af-packet.{config_file.entry_index(config, port)}."
    arguments = {key.replace(own_entry, "af-packet.0."): value for key, value in keys.items()}

    data_dir = Path(options.data_dir or config.get("default-data-dir") or _DATA_DIR)
    files = _rule_files(options, config, data_dir, device) if with_rules else {}
    # As `default`, the port's entry holds for whichever interface the test packets arrive on.
    measured = config | {"af-packet": [entry | {"interface": "default"}], "default-data-dir": str(data_dir)}
    files["suricata.yaml"] = config_file.as_text(config_file.confined(measured)).encode()
    cpus = ",".join(properties.get("CPUAffinity", [""])[0].split())
    return Installed(
        command=tuple(command),
        config_file=options.config,
        port=port,
        arguments=arguments,
        environment={name: variables[name] for name in _LOADER_VARIABLES if name in variables},
        cpus=as_cpu_list(cpus) if cpus else None,
        copy_folder=str(_kept(files)),
    )


def _properties(unit: str, device: Device) -> dict[str, list[str]]:
    shown = device.run("systemctl", "show", f"--property={_PROPERTIES}", "--", unit)
    if shown.status:
        raise ValueError(f"systemd does not answer on the sensor ({shown.last_words}). Give config and rules instead.")
    properties: dict[str, list[str]] = {}
    for name, value in re.findall(r"(?m)^(\w+)=(.*)$", shown.stdout):
        properties.setdefault(name, []).append(value)
    if properties.get("LoadState") != ["loaded"]:
        raise ValueError("the sensor has no such unit. `systemctl list-units 'suricata*'` shows those that it has.")
    return properties


def _variables(properties: Mapping[str, list[str]], device: Device) -> dict[str, str]:
    words = shlex.split(" ".join(properties.get("Environment", ())))
    for entry in properties.get("EnvironmentFiles", ()):
        for text in device.files(Path(entry.partition(" (")[0])).values():
            words += shlex.split(text.decode(), comments=True)
    return dict(word.split("=", 1) for word in words if "=" in word)


def _command(properties: Mapping[str, list[str]], variables: Mapping[str, str], device: Device) -> list[str]:
    """Of the running process, since the unit may start it through a script. Otherwise as the unit has it."""
    pid = properties.get("MainPID", ["0"])[0]
    running = device.run("sh", "-c", 'readlink "$0/exe" && tr "\\0" "\\n" <"$0/cmdline"', f"/proc/{pid}")
    if pid != "0" and not running.status:
        program, _, *arguments = running.stdout.splitlines()
        command = [program.removesuffix(" (deleted)"), *arguments]
    else:
        started = re.search(r"path=(\S+) ; argv\[\]=\S+(.*?) ; ", "".join(properties.get("ExecStart", ())))
        text = re.sub(r"\$\{?(\w+)\}?", lambda name: variables.get(name[1], ""), started[2] if started else "")
        command = [started[1], *shlex.split(text)] if started else [""]
    if "suricata" not in Path(command[0]).name:
        raise ValueError(f"it runs {command[0] or 'nothing'}, not Suricata. If that starts Suricata, start the unit.")
    return command


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"its arguments cannot be read: {message}")


def _options(command: Sequence[str]) -> argparse.Namespace:
    if other := next((word for word in command if word.partition("=")[0] in _OTHER_CAPTURES), None):
        raise ValueError(f"it captures with {other}, and factorbench measures only af-packet.")
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-c", dest="config", default=STOCK_CONFIG)
    parser.add_argument("-i", "--af-packet", dest="ports", action="append", default=[])
    parser.add_argument("-S", dest="only_rules")
    parser.add_argument("-s", dest="more_rules")
    parser.add_argument("-F", dest="bpf_file")
    parser.add_argument("-k", dest="checksums")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--include", action="append", default=[])
    for name in ("--runmode", "--data-dir", "--pidfile", "--user", "--group", "-l"):
        parser.add_argument(name)
    # Bare, it stands for every interface of the configuration, and the next word is not its own.
    options, rest = parser.parse_known_args([word for word in command[1:] if word != "--af-packet"])
    options.bpf = [word for word in rest if not word.startswith("-")]
    return options


def _port(options: argparse.Namespace, config: dict[str, Any], test_port: str) -> tuple[str, dict[str, Any]]:
    """The test interface if the unit captures there, and otherwise its first."""
    listed = [str(entry.get("interface")) for entry in config.get("af-packet") or []]
    ports = options.ports or [name for name in listed if name != "default"]
    if not ports:
        raise ValueError(f"it captures on no interface. Name one under af-packet in {options.config}.")
    entries = {port: config_file.port_entry(config, port) for port in ports}
    if inline := [port for port, entry in entries.items() if entry.get("copy-iface")]:
        raise ValueError(
            f"it passes on the traffic of {inline[0]}, which stopping it would cut. Measure it on a spare board."
        )
    port = test_port if test_port in ports else ports[0]
    return port, entries[port]


def _named(file: str | None, device: Device) -> list[bytes]:
    return list(device.files(Path(file)).values()) if file else []


def _rule_files(
    options: argparse.Namespace, config: Mapping[str, Any], data_dir: Path, device: Device
) -> dict[str, bytes]:
    """By their places in the copy: in the order in which they load, and with their data files beside them."""
    folder = Path(config.get("default-rule-path") or "/")
    names = [options.only_rules] if options.only_rules else [*(config.get("rule-files") or ()), options.more_rules]
    patterns = [folder / name for name in names if name]
    found = device.files(*patterns)
    files, has_rules = {}, False
    for number, (path, content) in enumerate(found.items(), start=1):
        files[f"rules/{number:03}-{path.name.removesuffix('.rules')}.rules"] = content
        rules = rule_files.rules_of(content.decode("utf-8-sig", errors="replace"))
        has_rules |= bool(rules)
        for name in rule_files.data_names(rules):
            place = rule_files.place_of(name)
            if place and (candidates := device.files(path.parent / name, folder / name, data_dir / name)):
                files[place] = next(iter(candidates.values()))
    if not has_rules:
        where = ", ".join(map(str, patterns)) or "no file"
        raise ValueError(f"it loads no rule from {where}. Fetch some with suricata-update, or give `rules`.")
    return files


def _kept(files: Mapping[str, bytes]) -> Path:
    """In a folder that is named after what it holds, and that only its owner can enter."""
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(name.encode() + hashlib.sha256(content).digest())
    folder = cache.default_folder().with_name("services") / digest.hexdigest()[:20]
    if not folder.exists():
        with cache.workspace(folder.parent) as work:
            (work / "copy" / "rules").mkdir(parents=True)
            (work / "copy").chmod(0o700)
            for name, content in files.items():
                (work / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
                (work / "copy" / name).write_bytes(content)
            # Another sensor with the same files may have been quicker.
            with suppress(OSError):
                (work / "copy").rename(folder)
    return folder
