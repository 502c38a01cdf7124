"""Which keys the installed Suricata knows. It ignores the others without a word, so its own program text is asked.

Suricata looks a key up either by its whole dotted name or part by part, and each such text stands in the program.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

WORDS_FILE = "words.txt"
LIST_WORDS = (
    """LC_ALL=C grep -aoE '[A-Za-z0-9_.-]+' "$(command -v "${SURICATA:-suricata}")" | """
    f"LC_ALL=C grep -E '^[a-z][a-z0-9.-]+$|app-layer[.]protocols' | LC_ALL=C sort -u >{WORDS_FILE}"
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
_PARSERS = "app-layer.protocols."
_ONE_KEY = re.compile(r"app-layer(?!.*app-layer)[a-z0-9.-]+")
_SWITCHES = ("yes", "no", "on", "off", "true", "false")


@dataclass(frozen=True)
class Vocabulary:
    words: Collection[str]
    """As `LIST_WORDS` finds them in the program."""
    configured: Collection[str]
    """The keys of the configuration file."""

    def mistakes(self, keys: Mapping[str, str]) -> Iterator[str]:
        if "max-pending-packets" not in self.words:
            return  # What is called suricata is a script around it.
        for key, value in keys.items():
            if not self.has_key(key):
                yield f"the installed Suricata has no key '{key}', and would ignore it.{self._nearest(key)}"
            elif re.fullmatch(r"[a-z][a-z-]+", value) and not _FREE_TEXT.search(key) and not self._has_text(value):
                yield f"the installed Suricata does not know '{value}' as a value of {key}."

    def has_key(self, key: str) -> bool:
        *parents, last = key.split(".")
        if not parents:
            return key in _TOP
        if key in self.words or _USERS_NAMES.fullmatch(key):
            return True
        if parents[0] == "af-packet":
            return parents == ["af-packet", "0"] and last in _PORT and self._has_text(last)
        if _WHOLE.fullmatch(key):
            return False
        if key in self.configured:
            return self._has_text(last) or last.isdecimal()
        # The texts of the parsers that are written in Rust run into each other.
        if any(key in word and not _ONE_KEY.fullmatch(word) for word in self._of_parsers):
            return True
        if self._belongs_deeper(key) or (key.startswith(_PARSERS) and not self._has_parser(key.split(".")[2])):
            return False
        return all(part.isdecimal() or self._has_part(part) for part in key.split("."))

    @cached_property
    def _of_parsers(self) -> list[str]:
        return [word for word in self.words if _PARSERS in word]

    def _has_parser(self, name: str) -> bool:
        keys = (*self.configured, *self._of_parsers)
        return f"eve-log.{name}" in self.words or any(f"{_PARSERS}{name}." in key for key in keys)

    def _belongs_deeper(self, key: str) -> bool:
        parent, _, last = key.rpartition(".")
        return "-" in last and any(k.startswith(f"{parent}.") and k.endswith(f".{last}") for k in self.configured)

    def _has_text(self, text: str) -> bool:
        """The linker keeps a text that is the end of another only there."""
        return text in _SWITCHES or any(word.endswith(text) for word in self.words)

    def _has_part(self, part: str) -> bool:
        return part in self.words or any(w.endswith((f".{part}", f"-{part}")) or f"{part}." in w for w in self.words)

    def _nearest(self, key: str) -> str:
        parent, _, last = key.lower().replace("_", "-").rpartition(".")
        ports = (f"af-packet.0.{name}" for name in _PORT)
        names = sorted(
            {*self.configured, *_TOP, *ports, *(word for word in self.words if "." in word and word.islower())}
        )
        near = [
            *difflib.get_close_matches(key.lower(), names, cutoff=0.9),
            *(name for name in names if name.rpartition(".")[2] == last and name.startswith(parent)),
            *(f"{parent}.{word}" for word in difflib.get_close_matches(last, self.words, cutoff=0.85) if parent),
        ]
        return next((f" Did you mean '{name}'?" for name in near if self.has_key(name)), "")
