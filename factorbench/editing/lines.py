"""Files with one key to a line: systemd's units, and INI with its many relatives.

Programs read such lines differently, so a value is in doubt wherever two of them would disagree on its end.
"""

import re
from collections.abc import Iterator

from factorbench.editing.entries import SEVERAL_LINES, Entry, Format, spell_plainly, unquoted

# systemd.syntax(7): comments take whole lines, and a backslash joins the next line that is not a comment.
_UNIT_LINE = re.compile(
    r"^[ \t]*(?:\[(?P<section>.*)\]|(?P<name>[\w.-]+)[ \t]*=[ \t]*(?P<value>(?:.*\\\r?\n(?:[ \t]*[#;].*\n)*)*.*))",
    re.MULTILINE,
)
_UNIT_JOIN = re.compile(r"\\\r?\n([ \t]*[#;].*\n)*")

_LINE = re.compile(r"^(?P<indent>[ \t]*)(?![#;]|//)(?P<content>\S(?:.*\\[ \t]*\r?\n)*.*)", re.MULTILINE)
_BLOCK_COMMENT = re.compile(r"/\*(?:.*?\*/)?", re.DOTALL)
_SECTION = re.compile(r"\[++([^\]]*)\]+\s*([#;].*)?$")
_MATCH_BLOCK = re.compile(r"(?i:match|host)[ \t]+[^=:\s].*")
_NAME = r"""[^\s=:(){}<>"']+"""
_WORDS = r"[\w.-]+(?:[ \t]+[\w.-]+)+"
_ASSIGNMENT = re.compile(
    rf"(?:export[ \t]+)?({_NAME})(?:[ \t]*=|:|[ \t]+:(?!\S))[ \t]*"
    rf"|({_WORDS})[ \t]+=[ \t]*"
    rf"|(options[ \t]+{_WORDS})=",  # modprobe.d
)
_ASSIGNMENT_IN_SECTION = re.compile(rf"({_WORDS})(?:=|:(?!\S))[ \t]*")
_DIRECTIVE = re.compile(rf"({_NAME})[ \t]+(?=\S)")
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_VALUE = re.compile(
    rf"(?P<value>(?:(?<![^\s=:])(?:{_QUOTED})|.)*?)"
    r"""(?P<closers>(?<=["'])[ \t,;)\]}]*?|[,;]?)"""
    r"(?:(?:(?<![ \t])[ \t]++|(?<=[ \t]))(?:[#;]|//|/\*[ *]|--[ \t]).*)?\Z",
    re.DOTALL,
)
_ANOTHER_KEY = re.compile(r"[\s,;{][\w.-]+[ \t]*=|[,;][ \t]*[\w.-]+:[ \t]")


def _parse_unit(text: str) -> Iterator[Entry]:
    section: tuple[str, ...] = ()
    for line in _UNIT_LINE.finditer(text):
        if line["name"] is None:
            section = (line["section"],)
            continue
        spelt = line["value"].rstrip()
        value = unquoted(_UNIT_JOIN.sub(" ", spelt))
        doubt = SEVERAL_LINES if re.search(r"\n[ \t]*[#;]|\\\Z", spelt) else ""
        yield Entry((*section, line["name"]), line.start("value"), line.start("value") + len(spelt), value, doubt)


def _parse_lines(text: str) -> Iterator[Entry]:
    section: tuple[str, ...] = ()
    in_brackets = False
    line = _LINE.search(text)
    while line:
        content, end = line["content"].rstrip(), line.end()
        if comment := _BLOCK_COMMENT.match(text, line.start("content")):
            end = max(end, comment.end())
        elif header := _SECTION.match(content):
            section, in_brackets = (header[1].strip(),), True
        elif _MATCH_BLOCK.fullmatch(content) and content[0].isupper() and not in_brackets:
            # In OpenSSH's files, every later line belongs to it.
            yield from _line_entries(text, line, (), in_brackets=False)
            section = (" ".join(content.split()),)
        else:
            for entry in _line_entries(text, line, section, in_brackets=in_brackets):
                end = max(end, entry.end)
                yield entry
        line = _LINE.search(text, end)


def _line_entries(text: str, line: re.Match[str], section: tuple[str, ...], *, in_brackets: bool) -> Iterator[Entry]:
    """One, or none for a line that has no key."""
    span = line.span("content")
    key = _ASSIGNMENT.match(text, *span) or (_ASSIGNMENT_IN_SECTION.match(text, *span) if in_brackets else None)
    is_assignment = key is not None
    key = key or _DIRECTIVE.match(text, *span)
    if not key:
        return
    path = (*section, next(filter(None, key.groups())))
    if opening := re.compile(r"""\"\"\"|'''|"(?![^\n]*")|'(?![^\n]*')""").match(text, key.end()):
        # The lines up to the closing quote are no keys.
        end = max(line.end(), text.find(opening[0], opening.end()))
        yield Entry(path, key.end(), end, text[key.end() : end], SEVERAL_LINES)
        return
    found = _VALUE.match(text, key.end(), max(key.end(), span[0] + len(line["content"].rstrip())))
    assert found
    bare = re.sub(_QUOTED, "", found["value"])
    if _goes_on(text, line, bare, found["closers"]):
        doubt = SEVERAL_LINES
    elif re.search(r"\S#\s", bare):
        doubt = "its value runs into what may be a comment"
    elif not in_brackets and (_ANOTHER_KEY.search(bare) if is_assignment else re.search(r";|(?<![$%])\{", bare)):
        doubt = "its line seems to hold further keys"
    else:
        doubt = ""
    yield Entry(path, *found.span("value"), unquoted(found["value"]), doubt)


def _goes_on(text: str, line: re.Match[str], bare: str, closers: str) -> bool:
    """`bare` is the value without its quoted parts."""
    is_open = any(bare.count(opener) != bare.count(closer) for opener, closer in ("()", "[]", "{}"))
    if is_open or "\n" in line["content"] or bare.endswith("\\") or bare.startswith("<<"):
        return True
    following = _LINE.search(text, line.end())
    if not following or _SECTION.match(following["content"]):
        return False
    if len(following["indent"].expandtabs()) > len(line["indent"].expandtabs()):
        return True
    starts_anew = _ASSIGNMENT.match(following["content"]) or following["content"][0] in ")]}"
    return "," in closers and not starts_anew


SYSTEMD = Format("a systemd unit", _parse_unit, spell_plainly)
LINES = Format("lines of keys and values", _parse_lines, spell_plainly)
