"""A Raspberry Pi's cmdline.txt and config.txt. A board does not boot if either is damaged."""

import re
from collections.abc import Iterator

from factorbench.editing.entries import Entry, Format, Refused, spell_plainly, unquoted

# As the kernel's next_arg: blanks part the words, except between double quotes, and there are no escapes.
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_PROPERTY = re.compile(
    r"^[ \t]*(?:\[(?P<filter>.*)\]|(?P<name>[\w:.-]+)=(?P<value>.*?)(?<![ \t])(?=[ \t]+#|[ \t\r]*$))", re.MULTILINE
)
_LONGEST_LINE = 98
"""The firmware ignores the rest of a line of config.txt."""


def _parse_cmdline(text: str) -> Iterator[Entry]:
    first_line_end = len(text.partition("\n")[0])
    for word in _WORD.finditer(text):
        name, equals, spelt = word[0].partition("=")
        if word.start() > first_line_end:
            doubt = "it is not on the first line, which is all that the firmware reads"
        elif spelt.count('"') % 2:
            doubt = "its quotes do not pair up"
        else:
            doubt = ""
        value = unquoted(spelt) if spelt.startswith('"') else spelt
        yield Entry((name,), word.end() - len(spelt), word.end(), value if equals else None, doubt)


def _spell_cmdline(value: str, like: str) -> str:
    return spell_plainly(value, '""') if like.startswith('"') or " " in value else value


def _parse_config(text: str) -> Iterator[Entry]:
    """Lines above the first filter count as under [all], since a later line for one model would override them."""
    section = "all"
    for line in _PROPERTY.finditer(text):
        if line["name"] is None:
            section = line["filter"]
            continue
        is_cut = len(line[0]) > _LONGEST_LINE
        doubt = f"its line has over {_LONGEST_LINE} characters, and the firmware reads no more" if is_cut else ""
        if line["name"] != "dtparam":
            yield Entry((section, line["name"]), *line.span("value"), line["value"], doubt)
            continue
        for parameter in re.compile(r"([^,=]+)(?:=([^,]*))?").finditer(text, *line.span("value")):
            start = parameter.end() - len(parameter[2] or "")
            yield Entry((section, "dtparam", parameter[1]), start, parameter.end(), parameter[2], doubt)


def _spell_config(value: str, like: str) -> str:
    if not value:
        raise Refused("config.txt has no empty values")
    return value


CMDLINE = Format("a kernel command line", _parse_cmdline, _spell_cmdline)
CONFIG_TXT = Format("a Raspberry Pi's config.txt", _parse_config, _spell_config)
