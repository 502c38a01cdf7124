"""Take an edit back out of a file that its owner may have changed since."""

from difflib import SequenceMatcher

from factorbench.editing import Document, Refused
from factorbench.editing.entries import Entry


def undone(now: Document, written: Document, key: str, original: str) -> Document:
    """`written` is the file as the edit left it, and `original` the key's spelling before.

    A value that the owner has changed or removed stays so. Raises `Refused` where ours may still be there, but
    cannot be told from the others.
    """
    ours = _still_there(now, written, written.find(key))
    return now.respelt(ours, original) if ours else now


def _still_there(now: Document, written: Document, ours: Entry) -> Entry | None:
    kin_then, kin_now = ([each for each in file.entries if _shape(each) == _shape(ours)] for file in (written, now))
    if [each.path for each in kin_then] == [each.path for each in kin_now]:
        found = kin_now[kin_then.index(ours)]
        return found if found.value == ours.value else None

    # Items of a list have come or gone, or the key has. Its neighbours tell which one is ours.
    then, present = ([(_shape(each), each.value) for each in file.entries] for file in (written, now))
    index = written.entries.index(ours)
    for start, moved_to, length in SequenceMatcher(None, then, present, autojunk=False).get_matching_blocks():
        if start <= index < start + length:
            return now.entries[moved_to + index - start]
    namesakes_then, namesakes_now = (
        sum((each.path[-1:], each.value) == (ours.path[-1:], ours.value) for each in file.entries)
        for file in (written, now)
    )
    if namesakes_now >= namesakes_then:
        raise Refused(f"{ours.key} has been moved")
    return None


def _shape(entry: Entry) -> tuple[str, ...]:
    """Its path, whichever item of a list it is in."""
    return tuple("" if name.isdecimal() else name for name in entry.path)
