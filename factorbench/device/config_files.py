"""The control host's part in the requests that touch a key of a configuration file, which a device cannot parse.

A request that may change such a file is sent twice. The first time, the device only offers its files and its record.
The second time, the request carries the proved edits, each for a file with the checksum that was offered.
A request that only reads or checks a key brings the file back, and the answer is worked out here.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from factorbench.editing import Refused, parse
from factorbench.editing.undoing import undone
from factorbench.settings.config import Config

Verb = tuple[str, ...]
Reply = Mapping[str, str]

_TRIES = 3
_PUTS_BACK = ("claim", "leave", "undo_applied", "restore_settings")
_TAKES_LEASE = ("renew_own", "resume")
_WAY_OUT = "A 'template' for the whole file works with any format"


@dataclass(frozen=True)
class _Edit:
    written: str
    """The whole file as the edit left it."""
    original: str
    """The key's spelling before."""


@dataclass(frozen=True)
class Offer:
    """A `config` setting's file, and what the device's record knows of it."""

    config: Config
    real_path: str
    text: str | None
    """None if it is missing or too large."""
    is_recorded: bool
    kept: str | None
    """The file before its first change, where there are no `edits`."""
    kept_value: str
    edits: tuple[_Edit, ...]
    """One, but more after a crash in mid-edit, or where several leases change the key."""
    levels: tuple[str, ...]
    """Each spelling that this run has given the key."""

    def put_back(self, text: str) -> str:
        """Raises `Refused` where only the device's own ways are left: to follow the text, or to replace the file."""
        path, key = self.config.path, self.config.dotted
        if self.edits:
            now = parse(path, text)
            texts = (undone(now, parse(path, edit.written), key, edit.original).text for edit in self.edits)
            if changed := next((each for each in texts if each != text), None):
                return changed
            # An editor that was opened some set-ups ago saves the level of that time.
            with suppress(Refused):
                if now.spelling(key) in self.levels:
                    return now.with_spelling(key, self.edits[0].original).text
            return text
        if self.kept is None:
            raise Refused("its original is too large")
        if not key:
            return self.kept
        # factorbench 0.1 kept no edits. Where it took more than the value for the value, it has damaged the file.
        kept = parse(path, self.kept)
        if kept.find(key).value != self.kept_value:
            raise Refused("more than its value was replaced")
        return parse(path, text).with_spelling(key, kept.spelling(key)).text


def offers(reply: Reply) -> list[Offer]:
    """What `report_configs` has answered: the record's entries, newest first, and then the keys that it was given."""
    found = []
    for name in (match[1] for each in reply if (match := re.fullmatch(r"(offer\.\d+)\.key", each))):
        edits = (_text(reply, each) for each in reply if each.startswith(f"{name}.edit."))
        found.append(
            Offer(
                Config(reply[f"{name}.key"]),
                reply.get(f"{name}.path", ""),
                _text(reply, f"{name}.text"),
                f"{name}.value" in reply,
                _text(reply, f"{name}.kept"),
                reply.get(f"{name}.value", ""),
                tuple(map(_read_edit, filter(None, edits))),
                tuple(_decoded(word[1:]) for word in reply.get(f"{name}.levels", "").split()),
            )
        )
    return found


def _putting_back(offered: Iterable[Offer]) -> Iterator[tuple[Offer, str, str | None]]:
    """Each recorded setting with its file before and after it is put back. After is None where that is not known."""
    texts: dict[str, str] = {}
    for offer in offered:
        if not offer.is_recorded or offer.text is None:
            continue
        before, after = texts.get(offer.real_path, offer.text), None
        with suppress(Refused):
            after = offer.put_back(before)
        yield offer, before, after
        texts[offer.real_path] = next(text for text in (after, offer.kept, before) if text is not None)


def as_found(offered: Sequence[Offer]) -> dict[str, str]:
    """By the path that the user gave, each file as it will be when it has been put back."""
    texts = {offer.real_path: offer.text for offer in offered}
    texts |= {offer.real_path: after for offer, _, after in _putting_back(offered)}
    return {offer.config.path: text for offer in offered if (text := texts[offer.real_path]) is not None}


def values_put_back(offered: Sequence[Offer]) -> dict[str, tuple[str, str]]:
    """By each recorded key, its value before and after it is put back."""
    values = {offer.config.key: ("", offer.kept_value) for offer in offered if offer.config.dotted}
    for offer, before, after in _putting_back(offered):
        if offer.config.dotted:
            original = offer.kept_value if after is None else _value_in(after, offer.config)
            values[offer.config.key] = (_value_in(before, offer.config), original)
    return values


def _value_in(text: str | None, config: Config) -> str:
    """Empty where the file gives none."""
    with suppress(Refused):
        value = parse(config.path, text or "").find(config.dotted).value or ""
        return _bytes(value).decode(errors="replace")
    return ""


def opening(verbs: Sequence[Verb]) -> list[Verb]:
    """The request as it is first sent. The device ends it at `offer_configs` if it has a key to offer."""
    keys = [verb[2] for verb in verbs if _changes_key(verb)]
    folders = [verb[1] if verb[1:] else "" for verb in verbs if verb[0] in _PUTS_BACK]
    if not (keys or folders):
        return _with_reports(verbs)
    return _with_reports(_inserted(verbs, [("offer_configs", folders[0] if folders else "", *dict.fromkeys(keys))]))


def completed(verbs: Sequence[Verb], reply: Reply, send: Callable[[Sequence[Verb]], Reply]) -> Reply:
    """The reply to the whole request, given that to its `opening`."""
    # A reload command may write the file too, and each try then gets one edit further.
    for tries_left in reversed(range(_TRIES + sum(map(_changes_key, verbs)))):
        if "offered" in reply:
            reply = send(_with_edits(verbs, reply))
        if not ("outdated" in reply and tries_left):
            break
        reply = send(opening(verbs))
    return {**reply, **_answers(verbs, reply)}


def _with_edits(verbs: Sequence[Verb], reply: Reply) -> list[Verb]:
    """The request as it is sent again, after the device's offer."""
    offered = offers(reply)
    by_key = {offer.config.key: offer for offer in offered}
    texts: dict[str, str] = {}
    edited = [_edit_verb(verb, by_key[verb[2]], texts) if _changes_key(verb) else verb for verb in verbs]
    plans = []
    if any(verb[0] in _PUTS_BACK for verb in verbs):
        plans = [
            ("plan_put_back", offer.config.key, *_splice(before, after))
            for offer, before, after in _putting_back(offered)
            if offer.config.dotted and after is not None
        ]
    return _with_reports(_inserted([verb for verb in edited if verb], plans))


def _answers(verbs: Sequence[Verb], reply: Reply) -> dict[str, str]:
    """To the verbs that read or check a key."""
    found = {}
    for verb in filter(_reads_key, verbs):
        action, name, _, key, *value = verb
        config, text = Config(key), _text(reply, f"{name}.file")
        if action == "read_setting" and name in reply:
            found[name] = _value_in(text, config)
        elif reply.get(name) == "":
            try:
                parse(config.path, _required(text)).with_value(config.dotted, *value)
            except Refused as refusal:
                found[name] = _explained(config, refusal)
    return found


def _changes_key(verb: Verb) -> bool:
    return verb[0] in ("apply_setting", "remember_setting") and verb[1] == "config" and bool(Config(verb[2]).dotted)


def _reads_key(verb: Verb) -> bool:
    return verb[0] in ("read_setting", "check_setting") and verb[2] == "config" and bool(Config(verb[3]).dotted)


def _inserted(verbs: Sequence[Verb], added: Iterable[Verb]) -> list[Verb]:
    """As early as the lease is known, so that little is done twice."""
    start = max((index + 1 for index, verb in enumerate(verbs) if verb[0] in _TAKES_LEASE), default=0)
    return [*verbs[:start], *added, *verbs[start:]]


def _with_reports(verbs: Iterable[Verb]) -> list[Verb]:
    sent: list[Verb] = []
    for verb in verbs:
        if _reads_key(verb):
            sent.append(("report_config", f"{verb[1]}.file", verb[3]))
        sent.append(("put", verb[1], "") if _reads_key(verb) and verb[0] == "read_setting" else verb)
    return sent


def _edit_verb(verb: Verb, offer: Offer, texts: dict[str, str]) -> Verb:
    """Empty if there is nothing to do. `texts` has each file as the request's earlier edits leave it."""
    action, _, key, *value = verb
    path, dotted = offer.config.path, offer.config.dotted
    try:
        now = parse(path, _required(texts.get(offer.real_path, offer.text)))
        if action == "apply_setting" and [now.find(dotted).value] == value:
            return ()
        # The original says whether the value is in quotes, whatever levels have been in its place since.
        original = parse(path, offer.put_back(now.text)) if offer.edits else now
        after = original.with_value(dotted, *value) if value else now
        original_spelling = original.spelling(dotted)
    except Refused as refusal:
        return ("fail", "setting", _explained(offer.config, refusal))
    texts[offer.real_path] = after.text
    entry = after.find(dotted)
    places = (str(len(_bytes(after.text[:end]))) for end in (after.key_start(entry), entry.start, entry.end))
    header = " ".join([*places, _word(_bytes(after.spelling(dotted))), _word(_bytes(original_spelling))])
    return ("edit_config", key, _value_in(now.text, offer.config), header, *_splice(now.text, after.text))


def _splice(before: str, after: str) -> tuple[str, str]:
    """The checksum of the file that it is for, and the splice as config.bash takes it."""
    old, new = _bytes(before), _bytes(after)
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    return hashlib.sha256(old).hexdigest(), f"{head} {_word(new[head : len(new) - tail])} {len(old) - tail}"


def _common_length(one: bytes, other: bytes) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _read_edit(stored: str) -> _Edit:
    header, _, written = stored.partition("\n")
    return _Edit(written, _decoded(header.rpartition(":")[2]))


def _required(text: str | None) -> str:
    if text is None:
        raise Refused("it is missing, or larger than 1 MiB")
    return text


def _explained(config: Config, refusal: Refused) -> str:
    return f"{config.path}: {refusal}. {_WAY_OUT}"


def _text(reply: Reply, name: str) -> str | None:
    return _decoded(reply[name]) if name in reply else None


def _decoded(word: str) -> str:
    # A comment in another encoding must come back byte for byte.
    return base64.b64decode(word).decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _word(content: bytes) -> str:
    """One word for bash's `read`, even if the content is empty."""
    return ":" + base64.b64encode(content).decode()
