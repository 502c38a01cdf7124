"""Which names say that their value is a secret, however they are spelt: `db_password`, `PGPASSWORD`, `apiKey`."""

import re

from factorbench.analysis.study import as_text
from factorbench.fields import as_quantity, is_number

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = r"pass_?(word|wd|phrase|code)s?"
_SECRET = (
    rf"{_PASSWORD}|secrets?|credentials?|(tokens?|psk|pwd|pass)\b|\b(pw|vault|creds)\b"
    r"|(api|access|private|auth|licen[cs]e|signing|encryption)_?keys?\b"
)
_HARMLESS = re.compile(r"(by|com|sur|low|high|band|multi|single)pass")
_PLACES = {"file", "path", "dir", "folder"}
_SHELLS_OWN = ("PWD", "OLDPWD")
_COUNTS = {"max", "min", "num", "n", "per", "tokens"}
_SWITCHES = {"", "none", "true", "false", "yes", "no", "on", "off"}
_FEWEST_DIGITS = 4


def _says(pattern: str, words: list[str]) -> bool:
    return bool(re.search(pattern.replace("_?", " ?"), " ".join(words)))


def _words(name: str) -> list[str]:
    return [word for word in map(str.lower, _WORD.findall(name)) if not _HARMLESS.fullmatch(word)]


def is_secret_name(name: str) -> bool:
    """`password_file` names a place, which is no secret."""
    words = _words(name)
    return _says(_SECRET, words) and words[-1] not in _PLACES and name.rpartition(".")[2] not in _SHELLS_OWN


def is_secret(name: str, value: object) -> bool:
    """A switch is never one, and nor is a count, as in `max_tokens`, `token_limit` or `first_pass`."""
    if not is_secret_name(name) or as_text(value).lower() in _SWITCHES:
        return False
    if not is_number(as_quantity(value)):
        return True
    words = _words(name)
    if _COUNTS.intersection(words):
        return False
    if _says(f"({_PASSWORD})$", words):
        return True
    return len(str(value)) >= _FEWEST_DIGITS and _says(f"({_SECRET})$|^(vault|secrets) ", words)
