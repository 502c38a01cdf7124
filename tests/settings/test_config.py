"""Configuration files on a device. tests/editing has the formats."""

import os

import pytest

from factorbench.jobs import TrialFailed


@pytest.mark.parametrize(
    ("name", "content", "key", "level", "spelt"),
    [
        ("cmdline.txt", b"zswap.enabled=|1| root=LABEL=system rootwait quiet\n", "zswap.enabled", 0, b"0"),
        ("a.yaml", "\ufeffé: [é, |'é'|]\r\n".encode(), "é[1]", "ü $(x)", "'ü $(x)'".encode()),
        ("a.ini", b"; caf\xe9\n[a]\nb = |th\xe9|", "a.b", True, b"true"),
        ("a.conf", b"a = ||\nb = 1\n", "a", 5, b"5"),
        ("a.conf", b"a = |5|\nb = 1\n", "a", "", b""),
    ],
)
def test_only_the_value_changes_and_the_file_comes_back(board, name, content, key, level, spelt):
    before, old, after = content.split(b"|")
    (file := board.folder / name).write_bytes(before + old + after)
    board.apply(config={"path": str(file), "key": key}, value=level)
    assert file.read_bytes() == before + spelt + after
    assert (board.leave(), file.read_bytes()) == ("", before + old + after)


@pytest.mark.parametrize(("key", "level", "why"), [("b", 1, "no single value for b"), ("a", "1; b 2", "cannot take")])
def test_an_edit_that_cannot_be_proved_is_refused_with_the_way_out(board, key, level, why):
    config = {"path": str(board.write("a.conf", "a 1;")), "key": key}
    refusal = board.refusal(config=config, value=level)
    assert why in refusal and config["path"] in refusal and "'template'" in refusal
    with pytest.raises(TrialFailed, match=why):
        board.apply(config=config, value=level)
    assert board.read("a.conf") == ["a 1;"]


def test_a_file_that_is_missing_or_too_large_is_refused(board):
    config = {"path": str(board.folder / "a.conf"), "key": "a"}
    assert "is not a file that can be read" in board.refusal(config=config, value=1)
    board.write("a.conf", "a = 0\n" + "#\n" * 2**19)
    assert "larger than 1 MiB" in board.refusal(config=config, value=1)


def test_a_file_that_changes_under_the_edit_is_read_again(board):
    file = board.write("a.conf", "a = 1\nb = 1\n")
    rewrites = {"path": str(file), "key": "a", "reload": f"sed -i '1i # saved' {file}"}
    settings = [board.setting(config=config, value=2) for config in (rewrites, {"path": str(file), "key": "b"})]
    board.ask(board.request().apply(settings))
    assert file.read_text() == "# saved\na = 2\nb = 2\n"


@pytest.mark.parametrize("spelt", ["0640", "1e6", "1.10", "+5", "True", "7", "true", '"7"'])
def test_the_level_that_is_read_from_a_file_leaves_it_as_it_is(board, spelt):
    config = {"path": str(board.write("a.conf", f"a = {spelt}")), "key": "a"}
    level = board.setting(config=config, value=1).parameter.level(board.shown(config=config))
    assert board.setting(config=config, value=level).value == spelt.strip('"')


def test_a_number_is_a_number_again_after_a_text(board):
    config = {"path": str(board.write("a.json", '{"a": 1}')), "key": "a"}
    for level in ("auto", 2):
        board.apply(config=config, value=level)
    assert board.read("a.json") == ['{"a": 2}']


def test_the_file_is_replaced_whole_and_keeps_its_owner_mode_and_link_through_a_kill(board):
    file = board.write("etc/real.conf", "a = 1\nb = 1")
    if os.geteuid() == 0:
        os.chown(file, 12, 34)
    file.chmod(0o640)
    link = board.folder / "link.conf"
    link.symlink_to(file)

    def attributes():
        return file.stat().st_uid, file.stat().st_gid, file.stat().st_mode, link.is_symlink()

    before = attributes()
    with file.open() as opened_earlier:
        for key in "ab":
            board.apply(config={"path": str(link), "key": key, "reload": f"cat {link} >>{board.folder}/seen"}, value=2)
        assert opened_earlier.read() == "a = 1\nb = 1"
    assert attributes() == before
    board.write("etc/.real.conf.factorbench", "half")
    assert "unrestored" not in board.claim("2 next")
    assert (attributes(), board.read("etc/*")) == (before, ["a = 1\nb = 1"])
    assert board.read("seen") == ["a = 2\nb = 1a = 2\nb = 2a = 2\nb = 1a = 1\nb = 1"]


def test_a_level_that_fails_to_reload_is_not_left_in_the_file(board):
    config = {"path": str(board.write("a.conf", "a = 1")), "key": "a", "reload": "echo bad value; false"}
    with pytest.raises(TrialFailed, match="the reload command failed: bad value"):
        board.apply(config=config, value=2)
    assert (board.read("a.conf"), board.leave()) == (["a = 1"], "")


def test_a_template_makes_the_whole_file(board):
    file = board.write("a.conf", "old")
    board.write("a.j2", "{% if cache %}\ncache {{ cache }} {{ level }} $(x);\n{% endif %}\n")
    board.apply(config={"path": str(file), "template": "a.j2", "levels": {"cache": True}}, value="{{ 1 }}")
    assert file.read_text() == "cache true {{ 1 }} $(x);\n"
    assert (board.leave(), file.read_text()) == ("", "old")
