"""Suricata's rules as `rule-costs` needs to know them, and the backdrop that some of them are timed against."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from factorbench.analysis.rule_costs.rule_set import Rule, RuleSet
from factorbench.workloads.suricata import rule_files

_MOST_GROUPS = 64
_OTHERS = "small groups"
_LINE_BREAK = re.compile(r"\\[ \t]*\n")
# Suricata ends an option at each semicolon that has no backslash before it, in quotes or not.
_OPTION = re.compile(r"\s*([\w.-]+)\s*(?::\s*([^;]*(?:(?<=\\);[^;]*)*))?;")
_CATEGORY = re.compile(r"(?:(ET|ETPRO|GPL|SURICATA) +)?([A-Z][A-Z0-9_-]+)\b")
_HEX = re.compile(r"\|([^|]*)\|")
_BITS = ("flowbits", "xbits", "hostbits")
_BACKDROP_SID = 2_000_000_000
_NEVER = "9f0e7bd3c15a"
_BUFFER = re.compile(r"(http2?|dns|tls|ja[34]s?|ssh|smb|sip|quic|krb5|file|pkt|base64)[._][\w.]+")
_MODIFIER = re.compile(r"http_((raw_)?(uri|header|host)|method|cookie|user_agent|(client|server)_body|stat_(code|msg))")
"""These follow their content. Every other buffer's keyword comes before it."""


@dataclass
class _Pattern:
    quoted: str = ""
    before: str = ""
    """The keyword that chooses its buffer, if it comes first."""
    after: str = ""
    is_marked: bool = False

    @property
    def bytes(self) -> int:
        return len(_HEX.sub(lambda part: "." * (len(part[1].replace(" ", "")) // 2), self.quoted[1:-1]))


@dataclass(frozen=True)
class _Line:
    """The text of one rule."""

    header: tuple[str, ...]
    options: Sequence[tuple[str, str]]

    @classmethod
    def parse(cls, text: str) -> "_Line":
        header, _, body = _LINE_BREAK.sub("", text).partition("(")
        return cls(tuple(header.split()), [(name.lower(), value.strip()) for name, value in _OPTION.findall(body)])

    def value(self, keyword: str) -> str:
        value = next((value for name, value in self.options if name == keyword), "")
        return value.removeprefix('"').removesuffix('"')

    def number(self, keyword: str, default: int) -> int:
        text = self.value(keyword)
        return int(text) if re.fullmatch(r"[0-9]{1,10}", text) else default

    @cached_property
    def pattern(self) -> _Pattern:
        """What the prefilter looks for: the content that is marked fast_pattern, or else the longest."""
        found, buffer = [_Pattern()], ""
        for name, value in self.options:
            if name == "content":
                found.append(_Pattern() if value.startswith("!") else _Pattern(value, buffer))
            elif name == "fast_pattern":
                found[-1].is_marked = True
            elif _MODIFIER.fullmatch(name):
                found[-1].before, found[-1].after = "", f"{name}; "
            elif not value and _BUFFER.fullmatch(name):
                buffer = f"{name}; "
        return max(found, key=lambda pattern: (pattern.is_marked, pattern.bytes))

    def state(self) -> Iterator[tuple[bool, str]]:
        """What it shares with other rules: whether it tests it rather than sets it, and its name."""
        for name, value in self.options:
            if name in (*_BITS, "flowint", "dataset") and "," in value:
                first, second = (word.strip() for word in value.split(",")[:2])
                verb, names = (second, first) if name == "flowint" else (first, second)
                kind = "xbits" if name == "hostbits" else name
                is_test = verb not in ("set", "unset", "toggle", "=", "+", "-")
                yield from ((is_test, f"{kind} {each.strip()}") for each in names.split("|"))

    def rule(self, group: str) -> Rule:
        state = list(self.state())
        return Rule(
            self.number("sid", 0),
            group,
            re.sub(r"\\(.)", r"\1", self.value("msg")),
            self.number("gid", 1),
            self.number("rev", 0),
            self.pattern.bytes,
            sets=frozenset(name for is_test, name in state if not is_test),
            tests=frozenset(name for is_test, name in state if is_test),
            steers=self.header[:1] in (("pass",), ("config",)) or any(name == "bypass" for name, _ in self.options),
        )


@dataclass(frozen=True)
class Catalogue:
    rule_set: RuleSet
    backdrop: str
    """Rules that never match, one for each buffer that several of the user's search.

    Suricata reassembles a stream or unpacks a body once, for all rules. Timed with nothing else loaded, every part of
    the set would be charged for that, and giving the part up would not save it.
    """


def read(named_files: Iterable[tuple[str, Path]]) -> Catalogue:
    """The files come in the order in which run_suricata.bash counts their rules."""
    files = [(name, list(map(_Line.parse, rule_files.rules_in(file)))) for name, file in named_files]
    files = [(name, lines) for name, lines in files if lines]
    rules: list[Rule] = []
    for name, lines in files:
        rules += map(_Line.rule, lines, _groups(name, lines, is_alone=len(files) == 1))
    sizes = Counter(rule.group for rule in rules)
    if len(sizes) > _MOST_GROUPS:
        largest = dict(sizes.most_common(_MOST_GROUPS - 1))
        rules = [rule if rule.group in largest else replace(rule, group=_OTHERS) for rule in rules]
    return Catalogue(RuleSet(rules), _backdrop(line for _, lines in files for line in lines))


def _groups(file_name: str, lines: Sequence[_Line], *, is_alone: bool) -> list[str]:
    """The file's name, or in a file that merges many the category that each message begins with."""
    categories = [_CATEGORY.match(line.value("msg")) for line in lines]
    topics = Counter(category[2] if category else "" for category in categories)
    is_merged = is_alone or (len(lines) > 1000 and 2 * max(topics.values()) < len(lines))
    return [" ".join(category[0].split()) if category and is_merged else file_name for category in categories]


def _backdrop(lines: Iterable[_Line]) -> str:
    counts: Counter[tuple[str, str, str, str]] = Counter()
    for line in lines:
        if len(line.header) > 1 and line.pattern.quoted:
            flow = line.value("flow").replace("from_server", "to_client").replace("from_client", "to_server")
            direction = "".join(f"flow:{side}; " for side in ("to_client", "to_server") if side in flow)
            counts[line.header[1], direction, line.pattern.before, line.pattern.after] += 1
    shared = [shape for shape, count in counts.items() if count > 1]
    return "".join(
        f'alert {protocol} any any -> any any ({direction}{before}content:"{_NEVER}"; {after}sid:{sid};)\n'
        for sid, (protocol, direction, before, after) in enumerate(shared, _BACKDROP_SID)
    )
