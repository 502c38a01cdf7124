"""Putting a file back that its owner has edited meanwhile: by the control host, and by the device alone."""

import shlex
from pathlib import Path

import pytest
from settings.conftest import shell

from factorbench.device.agent import Request, source

INI = "[a]\nworkers = 1\nallow = old\n[b]\nworkers = 4\n"
PORTS = "ports:\n- name: a\n  threads: 1\n- name: b\n  threads: 2\n"


def leave(board):
    """Returns what the owner is told."""
    reply = board.ask(Request().add("leave", board.lease.folder, board.lease.owner, 60))
    assert "unrestored" not in reply
    return reply.get("spared", "")


def watchdog(board):
    """What it does when the run has gone silent."""
    script = f"{source()}lease={shlex.quote(board.lease.folder)}; request; put_back; vacate"
    assert "unrestored" not in shell("""bash -c 'eval "$(cat)"'""", script.encode(), as_root=False, seconds=60).stdout
    board.claim("1 test")
    return leave(board)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def vary(board, name, text, levels):
    file = board.write(f"etc/{name}", text)
    for key, level in levels:
        board.apply(config={"path": str(file), "key": key}, value=level)
    return file


@pytest.mark.parametrize("restore", [leave, watchdog])
@pytest.mark.parametrize(
    ("name", "text", "levels", "old", "new"),
    [
        ("a.ini", INI, [("a.workers", 4)], "allow = old\n", "allow = new\ndeny = guests\n"),
        ("a.ini", INI, [("a.workers", 4)], "[a]\n", "[c]\nworkers = 4\n[a]\n# workers = 4\n"),
        ("a.ini", INI, [("a.workers", 4)], "allow = old\n", "allow = old\nworkers = 9\n"),
        ("a.ini", INI, [("a.workers", 4), ("allow", "xy"), ("a.workers", 16)], "[b]\n", "[b]\r\n\n"),
        ("cmdline.txt", "a=1 root=/x b=1\n", [("a", 20), ("b", 30), ("a", 4)], "root=/x", "quiet root=/y rw"),
        ("cmdline.txt", "root=/x b=1\n", [("b", 30)], "\n", " quiet\n"),
        ("a.json", '{"a":1,"b":"x","c":2}', [("a", 10), ("b", "yy"), ("a", 5)], '"c":2', '"c":3'),
        ("a.yaml", PORTS, [("ports.0.threads", 4)], "ports:\n", "ports:\n- name: new\n  threads: 4\n"),
    ],
)
def test_our_keys_go_back_and_the_owners_edit_stays(board, restore, name, text, levels, old, new):
    file = vary(board, name, text, levels)
    edit(file, old, new)
    file.chmod(0o600)
    assert restore(board) == ""
    assert file.read_bytes().decode() == text.replace(old, new, 1)
    assert (list(file.parent.iterdir()), file.stat().st_mode & 0o777) == ([file], 0o600)


@pytest.mark.parametrize("restore", [leave, watchdog])
def test_edits_between_two_levels_stay_even_to_our_own_key(board, restore):
    file = vary(board, "a.ini", INI, [("a.workers", 2)])
    edit(file, "workers = 2\nallow = old", "workers = 3\nallow = new")
    board.apply(config={"path": str(file), "key": "a.workers"}, value=8)
    assert (restore(board), file.read_text()) == ("", INI.replace("1\nallow = old", "3\nallow = new"))


def test_an_earlier_level_that_an_open_editor_saves_is_not_the_owners_choice(board):
    file = vary(board, "a.ini", INI, [("a.workers", 2), ("a.workers", 8)])
    edit(file, "workers = 8\nallow = old", "workers = 2\nallow = new")
    assert (leave(board), file.read_text()) == ("", INI.replace("old", "new"))


@pytest.mark.parametrize(
    ("old", "new", "restored"),
    [
        ("workers = 2", "workers = 25", INI.replace("1", "25")),
        ("workers = 2\n", "", INI.replace("workers = 1\n", "")),
        (
            "workers = 2\nallow = old",
            "allow=old\nworkers='2'",
            INI.replace("workers = 1\nallow = old", "allow=old\nworkers=1"),
        ),
    ],
)
def test_an_edit_of_our_own_line_needs_the_control_host_and_is_else_kept_beside_the_file(board, old, new, restored):
    file = vary(board, "a.ini", INI, [("a.workers", 2)])
    edit(file, old, new)
    owners = file.read_text()
    assert (leave(board), file.read_text()) == ("", restored)

    board.claim()
    edit(vary(board, "a.ini", INI, [("a.workers", 2)]), old, new)
    assert f"is in {file}.before-restore" in watchdog(board)
    assert (file.read_text(), Path(f"{file}.before-restore").read_text()) == (INI, owners)
    assert not (board.folder / "state").exists()


@pytest.mark.parametrize("restore", [leave, watchdog])
@pytest.mark.parametrize("is_written", [False, True])
@pytest.mark.parametrize("earlier", [[], [("a.workers", 2)]])
def test_a_crash_in_mid_edit_leaves_no_level_for_the_owners(board, restore, is_written, earlier):
    file = vary(board, "a.ini", INI, earlier)
    setting = board.setting(config={"path": str(file), "key": "a.workers"}, value=3)
    crash = 'config_write() { config_replace "$path" "$@"; false; }' if is_written else "config_write() { false; }"
    with pytest.raises(Exception, match="the device refused"):
        board.ask(board.request().add("eval", crash).apply([setting]))
    edit(file, "old", "new")
    assert (restore(board), file.read_text()) == ("", INI.replace("old", "new"))


@pytest.mark.parametrize("restore", [leave, watchdog])
@pytest.mark.parametrize("kind", ["template", "file"])
def test_each_edited_version_of_a_whole_file_is_kept_and_named(board, restore, kind):
    file = board.write("etc/a.conf", "found\n")
    board.write("a.j2", "{{ level }}")
    target = {"file": str(file)} if kind == "file" else {"config": {"path": str(file), "template": "a.j2"}}
    board.apply(**target, value="one")
    board.apply(**target, value="two")
    file.write_text("first edit\n")
    board.apply(**target, value="three")
    file.write_text("second edit\n")
    told = restore(board)
    assert board.read("etc/*") == ["found", "first edit", "second edit"]
    assert f"{file}.before-restore." in told and f"{file}.before-restore.2." in told


def test_two_leases_that_take_turns_at_a_key_leave_it_as_found(board):
    file = vary(board, "a.ini", INI, [("a.workers", 2)])
    other = type(board)(board.folder)
    other.lease = type(board.lease)("board", str(board.folder / "state/other"), "1 test", False, "lo")
    other.claim()
    for lease, level in ((other, 3), (board, 5), (other, 6)):
        lease.apply(config={"path": str(file), "key": "a.workers"}, value=level)
    assert (leave(board), leave(other), file.read_text()) == ("", "", INI)


def left_by_release(board, file, key, value, found):
    """An entry as ce76007 wrote it: with the value that its editor saw, and the file as found."""
    board.record("config", f"{file} {key}".strip(), value)
    Path(board.lease.folder, "record/100.kept").write_text(found)


def test_a_key_that_the_last_release_left_changed_is_put_back(board):
    file = board.write("etc/a.ini", INI.replace("1\nallow = old", "8\nallow = new"))
    left_by_release(board, file, "a.workers", "1", INI)
    assert "unrestored" not in board.claim("2 next")
    assert board.read("etc/*") == [INI.replace("old", "new").strip()]


@pytest.mark.parametrize(
    ("name", "found", "key", "value", "left"),
    [
        ("cmdline.txt", "a=1 root=/x\n", "a", "1 root=/x", "a=0\n"),
        ("a.lua", "a = 1,\nb = 2,\n", "a", "1,", "a = 0\nb = 2,\n"),
        ("a.conf", "found\n", "", "found", "from a template\n"),
    ],
)
def test_a_file_that_the_last_release_damaged_or_replaced_comes_back_whole(board, name, found, key, value, left):
    file = board.write(f"etc/{name}", left)
    left_by_release(board, file, key, value, found)
    assert "before-restore" in leave(board)
    assert board.read("etc/*") == [found.strip(), left.strip()]
