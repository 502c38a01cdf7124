"""Which format a file has: by its name where that tells, and else by its content."""

import re
from contextlib import suppress
from dataclasses import replace

from factorbench.editing.blocks import BLOCKS
from factorbench.editing.boot_files import CMDLINE, CONFIG_TXT
from factorbench.editing.entries import Format, Refused
from factorbench.editing.lines import LINES, SYSTEMD
from factorbench.editing.trees import JSON, SHELL, TOML
from factorbench.editing.yaml_files import YAML

_UNIT = r"\.(service|socket|timer|slice|mount|swap|path|target|link|network|netdev)"
_BY_NAME = {
    r"\.ya?ml$": YAML,
    r"\.jsonc?$": JSON,
    r"\.toml$": TOML,
    r"\.ini$": LINES,
    r"(^|/)([^/]*cmdline[^/]*\.txt|cmdline)$": CMDLINE,
    r"(^|/)(usercfg|syscfg|tryboot)\.txt$|/(boot|firmware)/config\.txt$": CONFIG_TXT,
    rf"{_UNIT}(\.d/[^/]+)?$|/systemd/.*\.conf$": SYSTEMD,
    r"\.(sh|bash|env)$|/etc/(default|sysconfig)/": SHELL,
}
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


def format_of(path: str, text: str) -> Format:
    for pattern, known in _BY_NAME.items():
        if re.search(pattern, path.lower()):
            return known
    content = _COMMENT.sub("", text).strip()
    if content.startswith("{"):
        return JSON
    # Other programs have a config.txt too, but the firmware's has no blanks around its signs.
    if path.endswith("/config.txt") and all(map(_is_firmware_line, content.split("\n"))):
        return CONFIG_TXT
    if re.match(r"(export +\w+|[A-Z][A-Z0-9_]*)=", content) and _is_shell(text):
        return SHELL
    if re.match(r"(%YAML.*\s+)?(---\s+)?[\w.-]+:\s", content) and _is_nested(YAML, text):
        return replace(YAML, takes_short_keys=True)
    with suppress(Refused):
        if content.endswith((";", "}")) or "{" in content:
            list(BLOCKS.parse(text))
            return BLOCKS
    return LINES


def _is_firmware_line(line: str) -> bool:
    return bool(re.match(r"\s*($|\[.*\]|[\w:.-]+=(?![ \t])|include |initramfs )", line))


def _is_shell(text: str) -> bool:
    """In `NAME=two words`, a shell would run the second word, so that file is some other program's."""
    with suppress(Refused):
        return all(re.compile(r"[ \t\r]*(#|\n|\Z|;)").match(text, entry.end) for entry in SHELL.parse(text))
    return False


def _is_nested(candidate: Format, text: str) -> bool:
    with suppress(Refused):
        return any(len(entry.path) > 1 for entry in candidate.parse(text))
    return False
