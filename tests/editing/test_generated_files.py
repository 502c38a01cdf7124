"""Files of every format, made from known values. An edit changes exactly one of them, or is refused.

Each file is written twice, with the old value and with a mark in its place, so the value's place is known without
the editor. Where Python or bash can read the format, they say what the edited file means.
"""

import configparser
import json
import random
import shlex
import subprocess
import tomllib

import pytest
import yaml

from factorbench.editing import Refused, parse

MARK = "\0"
NAMES = ("a", "b", "ab", "a_b", "size")
PIECES = (*"ab1 ,;:#=\"'\\{}[]$é-/", "a=1", " # ", "true", "10")


def text_of(rng):
    pieces = PIECES if rng.random() < 0.6 else "ab1"
    return "".join(rng.choices(pieces, k=rng.randint(1, 4)))


def word(rng):
    return "".join(rng.choices("ab1/.-", k=rng.randint(0, 3))).join("xx")


def words(rng):
    return " ".join(word(rng) for _ in range(rng.randint(1, 3)))


def as_json(rng):
    return rng.choice([json.dumps(text_of(rng), ensure_ascii=False), str(rng.randint(0, 9)), "true"])


def as_yaml(rng):
    return rng.choice([as_json(rng), words(rng), f"'{words(rng)}'", "one\n      two", "|-\n      a: 1\n      b: 1"])


def as_toml(rng):
    return rng.choice([as_json(rng), f"'{words(rng)}'", '"""x\na = 1"""'])


def as_shell(rng):
    return rng.choice([shlex.quote(text_of(rng)), f'"{words(rng)}"', '"x\na=1"', "x\\ y", ""])


def as_plain(rng):
    return rng.choice([words(rng), f'"{words(rng)} # ;"'])


def read_ini(text):
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#;")
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def read_shell(text):
    script = f"{text}\nprintf '%s\\0' " + " ".join(f'"${name}"' for name in NAMES)
    return dict(zip(NAMES, subprocess.check_output(["bash", "-c", script], text=True).split("\0"), strict=False))


def read_cmdline(text):
    lexer = shlex.shlex(text, posix=True)
    lexer.quotes, lexer.escape, lexer.commenters, lexer.whitespace_split = '"', "", "", True
    return dict(each.partition("=")[::2] for each in lexer)


def read_yaml(text):
    return yaml.load(text, yaml.BaseLoader)


# By file name: how a section and a key may be written, a value, and another program's reader.
FORMATS = {
    "a.yaml": (
        ["{name}:\n{keys}", "# a: 1\n{name}:  # b\n{keys}\n"],
        ["  {}: {}\n", "  {}:   {}\n  # a: 1\n"],
        as_yaml,
        read_yaml,
    ),
    "a.json": (
        ['"{name}": {{{keys}"z": []}},', '\n\t"{name}" : {{\n{keys}"z": {{}}\n}},'],
        ['"{}":{},', ' "{}" : {} ,\n'],
        as_json,
        json.loads,
    ),
    "a.toml": (
        ["[{name}]\n{keys}", "\n[ {name} ] # [b]\n{keys}"],
        ["{}={}\n", "  {} = {}  # a = 1\n"],
        as_toml,
        tomllib.loads,
    ),
    "a.ini": (
        ["[{name}]\n{keys}", "\n; a = 1\n[{name}]\n{keys}"],
        ["{}={}\n", "{}: {} ; b\n", "{} = {}\n# a = 1\n"],
        lambda rng: rng.choice([words(rng), "x\n  y"]),
        read_ini,
    ),
    "a.service": (
        ["[{name}]\n{keys}", "# a=1\n[{name}]\n{keys}\n"],
        ["{}={}\n", " {} = {} \n"],
        lambda rng: rng.choice([words(rng), "x \\\n a=1", "x ; y # z"]),
        None,
    ),
    "nginx.conf": (
        ["{name} {{ {keys}}}\n", "# a 1;\n{name}\n{{\n{keys}}}"],
        ["{} {};", "  {}\t{} ; # a 1;\n"],
        as_plain,
        None,
    ),
    "/boot/config.txt": (["[{name}]\n{keys}", "#a=1\n[{name}]\n{keys}\n"], ["{}={}\n", "{}={} # b\n"], word, None),
    "a.env": (None, ["{}={}\n", "export {}={} # a=1\n", "{}={} z=1\n"], as_shell, read_shell),
    "cmdline.txt": (
        None,
        ["{}={} ", "{}={}  quiet "],
        lambda rng: rng.choice([word(rng), '"x a=1"', "x=y,z"]),
        read_cmdline,
    ),
    "a.conf": (None, ["{} = {}\n", "{}={};\n", "{} = {},\nz = 1\n", "{} {}  # a 1\n"], as_plain, None),
}


def generated(name, rng):
    """A key's path, its spelling, and the file with the mark in its place."""
    section_forms, key_forms, spelling, _ = FORMATS[name]
    sections = rng.sample(NAMES, rng.randint(1, 3)) if section_forms else [None]
    keys = {section: rng.sample(NAMES, rng.randint(1, 4)) for section in sections}
    chosen = rng.choice([(section, key) for section in sections for key in keys[section]])
    text = ""
    for section in sections:
        lines = (
            rng.choice(key_forms).format(k, MARK if (section, k) == chosen else spelling(rng)) for k in keys[section]
        )
        text += rng.choice(section_forms).format(name=section, keys="".join(lines)) if section else "".join(lines)
    if name == "a.json":
        text = f'{{{text}"z": null}}'
    text, old = rng.choice([text, text.rstrip("\n")]), spelling(rng)
    if name != "a.env" and rng.random() < 0.3:
        text, old = text.replace("\n", "\r\n"), old.replace("\n", "\r\n")
    return list(filter(None, chosen)), old, text


@pytest.mark.parametrize("name", FORMATS)
def test_exactly_one_value_changes_or_the_edit_is_refused(name):
    rng, read, made = random.Random(name), FORMATS[name][3], 0
    for _ in range(200):
        path, old, marked = generated(name, rng)
        (before, after), level, key = marked.split(MARK), text_of(rng), ".".join(path)
        try:
            edited = parse(name, before + old + after).with_value(key, level)
        except Refused:
            continue
        made += 1
        assert edited.text == before + edited.spelling(key) + after
        assert parse(name, edited.text).find(key).value == level
        assert edited.with_spelling(key, old).text == before + old + after
        if read:
            expected, found = read(before + old + after), read(edited.text)
            for section in expected, found:
                value = (section[path[0]] if path[1:] else section).pop(path[-1])
            assert found == expected
            assert level == (value if isinstance(value, str) else json.dumps(value))
    assert made > 60
