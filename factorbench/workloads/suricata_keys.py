"""Which keys the installed Suricata knows. It ignores the others without a word, so its own program text is asked.

Suricata looks a key up either by its whole dotted name or part by part, and each such text stands in the program.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping

WORDS_FILE = "words.txt"
LIST_WORDS = (
    """LC_ALL=C grep -aoE '[A-Za-z0-9_.-]+' "$(command -v suricata)" | LC_ALL=C grep -E '^[a-z][a-z0-9.-]+$' | """
    f"LC_ALL=C sort -u >{WORDS_FILE}"
)

# Sections whose keys are looked up by their whole names, but for these.
_WHOLE = re.compile(r"(stream|flow|defrag|host|ippair|pcre|capture|vlan|detect(?!\.(mpm|thresholds)\.))\..*")
# A word alone does not tell where it belongs, so the two places that take most keys are listed.
_TOP = """
    asn1-max-frames autofp-scheduler bpf-filter classification-file daemon-directory default-data-dir default-log-dir
    default-packet-size default-reputation-path default-rule-path exception-policy geoip-database host-mode magic-file
    max-pending-packets mpm-algo packet-alert-max pid-file reference-config-file reputation-categories-file runmode
    sensor-name spm-algo suricata-version threshold-file umask
""".split()  # noqa: SIM905
_PORT = """
    block-size block-timeout bpf-filter buffer-size bypass checksum-checks cluster-id cluster-type copy-iface copy-mode
    defrag disable-hwtimestamp disable-promisc ebpf-filter-file ebpf-lb-file enable-hwtimestamp interface mmap-locked
    pinned-maps pinned-maps-name ring-size rollover threads tpacket-v3 use-emergency-flush use-mmap use-percpu-hash
    v2-block-size xdp-cpu-redirect xdp-filter-file xdp-mode
""".split()  # noqa: SIM905
_USERS_NAMES = re.compile(r"(vars\.(address|port)-groups|datasets|defrag\.host-config)\..+")
_FREE_TEXT = re.compile(r"name|file|dir|path|filter|prefix|format|identity|server|key|iface|interface|^vars\.")
_SWITCHES = ("yes", "no", "on", "off", "true", "false")


def mistakes(keys: Mapping[str, str], words: Collection[str], configured: Collection[str]) -> Iterator[str]:
    """`configured` holds the keys of the configuration file, among which the nearest one is also sought."""
    if "max-pending-packets" not in words:
        return  # What is called suricata is a script around it.
    for key, value in keys.items():
        if not is_known(key, words):
            yield f"the installed Suricata has no key '{key}', and would ignore it.{_nearest(key, words, configured)}"
        elif re.fullmatch(r"[a-z][a-z-]+", value) and not _FREE_TEXT.search(key) and not _is_value(value, words):
            yield f"the installed Suricata does not know '{value}' as a value of {key}."


def is_known(key: str, words: Collection[str]) -> bool:
    *parents, last = key.split(".")
    if not parents:
        return key in _TOP and key in words
    if key in words or _USERS_NAMES.fullmatch(key):
        return True
    if parents[0] == "af-packet":
        return parents == ["af-packet", "0"] and last in _PORT and _ends_a_word(last, words)
    if _WHOLE.fullmatch(key):
        return False
    # The texts of the parsers that are written in Rust run into each other.
    if key.startswith("app-layer.") and any(key in word and word.count("app-layer") > 1 for word in words):
        return True
    return all(part.isdecimal() or _ends_a_word(part, words) for part in key.split("."))


def _ends_a_word(part: str, words: Collection[str]) -> bool:
    """The linker keeps a text that is the end of another only there."""
    return part in words or any(word.endswith((f".{part}", f"-{part}")) or f"{part}." in word for word in words)


def _is_value(value: str, words: Collection[str]) -> bool:
    return value in _SWITCHES or any(word.endswith(value) for word in words)


def _nearest(key: str, words: Collection[str], configured: Collection[str]) -> str:
    parent, _, last = key.rpartition(".")
    spelt = last.lower().replace("_", "-")
    names = {*configured, *_TOP, *(f"af-packet.0.{name}" for name in _PORT), *filter(_WHOLE.fullmatch, words)}
    if parent:
        names |= {f"{parent}.{name}" for name in difflib.get_close_matches(spelt, words)}
    elsewhere = sorted(name for name in names if name.rpartition(".")[2] == spelt)
    near = [*difflib.get_close_matches(key.lower(), sorted(names), n=20, cutoff=0.85), *elsewhere]
    known = (name for name in near if is_known(name, words))
    return next((f" Did you mean '{name}'?" for name in known), "")
