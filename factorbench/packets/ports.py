"""Which ports a rule set can tell apart."""

import re
from collections.abc import Iterable

PortRange = tuple[int, int]
"""Its first and last port."""

SERVICES = (
    *(1080, 1194, 1433, 1521, 1701, 1812, 1813, 1883, 1900, 2049, 2152, 3128, 3306, 3389, 3478, 3544, 4500, 4789),
    *(5060, 5061, 5222, 5353, 5355, 5432, 5900, 6081, 6379, 6667, 8000, 8080, 8443, 8472, 20000, 44818, 47808),
)
"""Above 1023, the ports by which an IDS chooses a parser, or that its stock configuration or common rules name."""

_FIELD = r"(!?\[[^(]*?\](?=\s|\()|[^\s(]+)"
_RULE = re.compile(rf"^\s*[a-z]+\s+\S+\s+{_FIELD}\s+{_FIELD}\s+(?:->|<>|=>)\s+{_FIELD}\s+{_FIELD}\s*\(", re.MULTILINE)
_SETTING = re.compile(r"(?:_PORTS?|\b[ds]p|\bports)\s*[:=](.*)")
_RANGE = re.compile(r"(?<![\w$])(?:(\d*):(\d*)|(\d+))")


def named_in(texts: Iterable[str]) -> tuple[PortRange, ...]:
    """The ports and ranges in Suricata's or Snort's rules, and in the port settings of their configuration."""
    fields: set[str] = set()
    for text in texts:
        fields.update(field for rule in _RULE.findall(text.replace("\\\n", "")) for field in rule[1::2])
        fields.update(_SETTING.findall(text))
    found = (match for field in fields for match in _RANGE.findall(field))
    ranges = {(int(one or low or 0), int(one or high or 0xFFFF)) for low, high, one in found}
    return tuple(sorted((low, high) for low, high in ranges if low <= high <= 0xFFFF))
