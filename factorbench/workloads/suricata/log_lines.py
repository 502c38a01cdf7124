"""What a running Suricata says of itself: the levels that it runs with, those that it did not take, and its errors."""

import re
from collections.abc import Iterator, Mapping

from factorbench.text import some

SAID_FILE = "said.txt"
"""The lines of its log that matter, as run_suricata.bash picks them."""

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmg])i?b)?")
_SWITCH = {"yes": "1", "true": "1", "on": "1", "enabled": "1", "no": "0", "false": "0", "off": "0", "disabled": "0"}
_STREAM = re.compile(r'(stream(?:\.reassembly)?) "(memcap|depth|bypass|midstream|async-oneside)"[\w ]*: (\w+)')
_RING = re.compile(r"block_nr=(\d+) frame_size=\d+ frame_nr=(\d+)")
_REFUSAL = re.compile(r"invalid|must be|only |unknown|not supported|unsupported|can't|cannot|switching|ignor|resetting")
_NAMED_RULES, _NAMED_ERRORS = 20, 3


def as_read(value: str) -> str:
    """One spelling for all that Suricata reads alike, such as 1mb and 1048576, or yes and true."""
    value = value.strip().lower()
    if size := _SIZE.fullmatch(value):
        return str(round(float(size[1]) * 1024 ** " kmg".index(size[2] or " ")))
    return _SWITCH.get(value, value)


def in_use(said: str, threads: Mapping[str, int], asked: Mapping[str, str]) -> dict[str, str]:
    """By key, where it shows. `asked` holds what its configuration says, by key."""
    found = {f"{section}.{name}": value for section, name, value in _STREAM.findall(said)}
    found = {key: {"enabled": "yes", "disabled": "no"}.get(value, value) for key, value in found.items()}
    if matchers := re.search(r"MPM: (\S+), SPM: (\S+)", said):
        found |= {"mpm-algo": matchers[1], "spm-algo": matchers[2]}
    # Only autofp has threads that capture and do not inspect. `single` names its thread as `workers` does.
    if count := threads.get("capture_threads") or threads.get("worker_threads"):
        one_step = "single" if as_read(asked.get("runmode", "")) == "single" else "workers"
        found["runmode"] = "autofp" if threads.get("capture_threads") else one_step
        found["af-packet.0.threads"] = str(count)
    if ring := _RING.search(said):
        blocks, frames, wanted = int(ring[1]), int(ring[2]), asked.get("af-packet.0.ring-size", "")
        # It rounds a ring up to whole blocks.
        is_rounded = wanted.isdecimal() and 0 <= frames - int(wanted) <= frames // blocks
        found["af-packet.0.ring-size"] = wanted if is_rounded else str(frames)
    return {key: asked[key] if as_read(asked.get(key, "")) == as_read(value) else value for key, value in found.items()}


def not_taken(said: str, keys: Mapping[str, str], running: Mapping[str, str]) -> Iterator[str]:
    """Of these keys, those for which it runs with something else. A number that it adjusted is not among them."""
    # A ring that is too small for the pending packets is enlarged, and `in_use` shows by how much.
    lines = [line for line in _lines(said, "warning", "error") if "nefficient setup" not in line]
    complaints = [line for line in lines if _REFUSAL.search(line.lower())]
    for key, value in keys.items():
        name = _spaced(key.rpartition(".")[2])
        if complaint := next((line for line in complaints if f" {name} " in f" {_spaced(line)} "), None):
            yield f"Suricata did not take {key} = {value}: {complaint}"
        elif running.get(key, value) != value and value != "auto" and not (value + running[key]).isdecimal():
            yield f"Suricata did not take {key} = {value}: it runs with {running[key]}"


def remarks(said: str, rules_loaded: int, rules_failed: int) -> Iterator[str]:
    refused = [line.partition(" ") for line in _lines(said, "refused")]
    if rules_failed:
        sids = some([sid for sid, _, _ in refused], _NAMED_RULES)
        cause = next((f" Of sid {sid} it said: {said}" for sid, _, said in refused if said), "")
        yield f"Suricata refused {rules_failed:,} of {rules_loaded + rules_failed:,} rules: sid {sids}.{cause}"
    for error in list(dict.fromkeys(_lines(said, "error")))[:_NAMED_ERRORS]:
        yield f"Suricata reported an error: {error}"


def _lines(said: str, *kinds: str) -> list[str]:
    parts = (line.partition(" ") for line in said.splitlines())
    return [text for kind, _, text in parts if kind in kinds]


def _spaced(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", " ", text.lower())
