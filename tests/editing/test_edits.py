"""One edit of each kind of file. A | before and after marks the value that is to change."""

import pytest

from factorbench.editing import Refused, parse

YAML = """\
%YAML 1.1
---
# threads: 9
notes: >
  threads: 8
  - text
af-packet:
- interface: eth0
  threads: auto  # per card
-   interface: "a: b"
    threads: &n 2
    cpus: [0, {"x": 1},
      3]
detect:
  profile:
    'medium'
threads: 1
"""
INI = "\ufeff; top\r\n[Main]\r\nworkers = 4 ; four\r\nmax workers = 9\r\n\r\n[cache.disk]\r\nworkers: 2\r\n"
NGINX = "worker_processes  1;  # one\nevents { use epoll; worker_connections 768; }\n# gzip on;\nlisten 80 a=1;"
CMDLINE = 'zswap.enabled=1 console=serial0 console=tty1 root=PARTUUID=12-02 dyndbg="a b=1" isolcpus=2,3 quiet\n'
CONFIG_TXT = "#gpu_mem=1\narm_freq=900\ndtparam=audio=on,i2c,spi=off\n[pi4]\narm_freq=1500 # hot\n[all]\ngpu_mem=64\r\n"
UNIT = "[Service]\nExecStart=/bin/a \\\n  -b Nice=1\nExecReload=/bin/a ; /bin/b # c\nNice=5\n"
SSHD = "#Port 22\nMaxSessions 10\nSubsystem\tsftp\t/bin/sftp\nMatch User git\n\tMaxSessions 2\n"


def marked(text, value, after=""):
    at = text.index(after + value) + len(after)
    return f"{text[:at]}|{value}|{text[at + len(value) :]}"


@pytest.mark.parametrize(
    ("name", "text", "key", "level", "spelt"),
    [
        ("a.yaml", marked(YAML, "auto"), "af-packet.0.threads", "4", "4"),
        ("a.yaml", marked(YAML, "2", "&n "), "af-packet.1.threads", "4", "4"),
        ("a.yaml", marked(YAML, "3", "      "), "af-packet.1.cpus.2", "4", "4"),
        ("a.yaml", marked(YAML, "'medium'"), "detect.profile", "it's", '"it\'s"'),
        ("a.yaml", marked(YAML, "1", "\nthreads: "), "threads", "a: #b", '"a: #b"'),
        ("a.yaml", marked(YAML, ">\n  threads: 8\n  - text"), "notes", "1", '"1"'),
        ("a.yaml", "a: |one\n  two|\nb: é\n", "a", "x", "x"),
        ("a.conf", "a:\r\n  b: |no|\r\n", "a.b", "true", "true"),
        ("unbound.conf", "server:\n  port: 1\n  num-threads: |1|\n  port: 2\n", "num-threads", "2", "2"),
        ("a.json", '{"é": {"s": "}\\"b\\":", "b": |1e+5|},\n\t"b": []} // c', "é.b", "2", "2"),
        ("a.json", '{"a.b": [null, |"1"|]}', "a.b.1", "2", '"2"'),
        ("daemon", '{"a": |true|}', "a", 'x"\\&', '"x\\"\\\\&"'),
        ("a.toml", "a = [\n  |1|, # c\n  2,\n]\n", "a.0", "auto", '"auto"'),
        ("a.toml", '[[a]]\nb = 1\n[[a]]\n[a.c]\nd = { e = |"""x\ny"""|, f = 1 }\n', "a.1.c.d.e", "2", '"2"'),
        ("a.toml", "[pool]\nsize = |1_000|\n", "size", "2", "2"),
        ("a.ini", marked(INI, "4"), "main.workers", "8", "8"),
        ("a.ini", marked(INI, "9"), "max workers", "8", "8"),
        ("a.ini", marked(INI, "2"), "cache.disk.workers", "8", "8"),
        ("a.ini", "[a]\ndsn = |host=a port=1|\n", "dsn", "host=b port=2", "host=b port=2"),
        ("a.ini", "[a]\nb = |'x ; y'| ; z\n", "b", "1", "'1'"),
        ("default", 'A_B=1\nexport A=|"-x y"|', "A", "-z", '"-z"'),
        ("/etc/default/a", "a=|1| b=2 # c\n", "a", "x $(y)", "'x $(y)'"),
        ("a.env", 'A=|"one\ntwo"|\nB=1\n', "A", "x", '"x"'),
        ("a.conf", "A=|two words|\n", "A", "x y", "x y"),
        ("sysctl.conf", "net.core.x = ||\n", "net.core.x", "5", "5"),
        ("sysctl.conf", "net.ipv4.tcp_rmem=|1 2 3|\n", "net.ipv4.tcp_rmem", "4 5 6", "4 5 6"),
        ("nic.conf", "options igb RSS=|1|\n", "options igb RSS", "2", "2"),
        ("snort.lua", "a =\n{\n    depth = |4|, -- c\n    mode = 'x',\n}\n", "depth", "8", "8"),
        ("snort.lua", "a =\n{\n    depth = 4,\n    mode = |'x'|,\n}\n", "mode", "y", "'y'"),
        ("a.cfg", "a = {\n  depth = |4|; // c\n};\n", "depth", "8", "8"),
        ("rsyslog.conf", 'action(type="omfile"\n  queue.size=|"10"|)\n', "queue.size", "8", '"8"'),
        ("a.conf", "caf\udce9 = 1\nb = |1|\n", "b", "2", "2"),
        ("nginx.conf", marked(NGINX, "1"), "worker_processes", "auto", "auto"),
        ("nginx.conf", marked(NGINX, "768"), "worker_connections", "64", "64"),
        ("nginx.conf", marked(NGINX, "80 a=1"), "listen", "81", "81"),
        ("site", "gzip on;\nlocation = /a { gzip |on|; return 200 'a; gzip }'; }", "location = /a.gzip", "off", "off"),
        ("cmdline.txt", marked(CMDLINE, "1"), "zswap.enabled", "0", "0"),
        ("cmdline.txt", marked(CMDLINE, "2,3"), "isolcpus", "1-3", "1-3"),
        ("cmdline.txt", marked(CMDLINE, "PARTUUID=12-02"), "root", "a b", '"a b"'),
        ("/boot/config.txt", marked(CONFIG_TXT, "64"), "gpu_mem", "16", "16"),
        ("/boot/config.txt", marked(CONFIG_TXT, "900"), "all.arm_freq", "1000", "1000"),
        ("/srv/config.txt", marked(CONFIG_TXT, "1500"), "pi4.arm_freq", "1800", "1800"),
        ("/boot/config.txt", marked(CONFIG_TXT, "on", "audio="), "dtparam.audio", "off", "off"),
        ("/srv/config.txt", "workers = |1|\n", "workers", "2", "2"),
        ("a.service", marked(UNIT, "5"), "Nice", "-5", "-5"),
        ("a.service", marked(UNIT, "/bin/a \\\n  -b Nice=1"), "Service.ExecStart", "/bin/c", "/bin/c"),
        ("a.service.d/b.conf", marked(UNIT, "/bin/a ; /bin/b # c"), "ExecReload", "/bin/c", "/bin/c"),
        ("sshd_config", marked(SSHD, "10"), "MaxSessions", "4", "4"),
        ("sshd_config", marked(SSHD, "2", "\tMaxSessions "), "Match User git.MaxSessions", "4", "4"),
    ],
)
def test_only_the_value_changes(name, text, key, level, spelt):
    before, old, after = text.split("|")
    edited = parse(name, before + old + after).with_value(key, level)
    assert (edited.text, edited.find(key).value) == (before + spelt + after, level)
    assert edited.with_spelling(key, old).text == before + old + after


@pytest.mark.parametrize(
    ("name", "text", "key", "level", "why"),
    [
        ("a.yaml", YAML, "detect.profil", "1", "gives no single value for detect.profil"),
        ("a.yaml", YAML, "detect", "1", "gives no single value"),
        ("a.yaml", "a: &x 1\nb: *x\n", "a", "2", "a change to something else"),
        ("a.yaml", "a: &x {c: 1}\nb: {<<: *x}\n", "a.c", "2", "a change to something else"),
        ("a.yaml", "a: !include b.yaml\n", "a", "2", "has a tag"),
        ("a.yaml", "a: 1\n---\na: 1\n", "a", "2", r"more than once \(lines 1, 3\)"),
        ("a.yaml", "a: 1\npassword: 'hunter2\n", "a", "2", "^line 3 cannot be read as YAML$"),
        ("a.yaml", "a: &a [*a]\n", "a", "2", "nested too deeply"),
        ("a.json", '{"a":\n[}}', "a.b", "1", "cannot be read as JSON"),
        ("a.json", '{"a": 1}'.encode("utf-16-le").decode(), "a", "2", "UTF-16"),
        ("a.toml", "a = 1\na = 2\n", "a", "3", "cannot be read as TOML"),
        ("a.conf", "", "a", "1", "gives no single value"),
        ("a.conf", "a = 1\n" * 2**18, "a", "1", "larger than 1 MiB"),
        ("a.ini", INI, "workers", "1", "more than once.*as in cache.disk.workers"),
        ("a.ini", "[a]\nb = x\n\n  y\n", "b", "1", "several lines"),
        ("a.ini", "[a]\nb = x\n", "b", "1 ; 2", "a change to something else"),
        ("a.conf", "a = x \\\nb = 1\n", "a", "1", "several lines"),
        ("a.conf", "a = x \\\nb = 1\n", "b", "2", "gives no single value"),
        ("a.conf", "a = x,\ny\n", "a", "1", "several lines"),
        ("a.conf", "a = [\n1]\n", "a", "1", "several lines"),
        ("a.conf", 'a = "x\nb = 1\n"\n', "a", "1", "several lines"),
        ("a.conf", 'a = "x\nb = 1\n"\n', "b", "2", "gives no single value"),
        ("a.conf", "/*\nb = 1\n*/\n", "b", "2", "gives no single value"),
        ("a.conf", "a = 1# one\n", "a", "2", "may be a comment"),
        ("a.conf", "a = 1, b = 2,\n", "a", "2", "further keys"),
        ("bootargs", CMDLINE, "zswap.enabled", "0", "further keys"),
        ("nginx.conf", NGINX, "gzip", "off", "gives no single value"),
        ("nginx.conf", NGINX, "listen", "80; root /", "a change to something else"),
        ("nginx.conf", "a 1\nb 2;\n", "a", "2", "several lines"),
        ("nginx.conf", "a { b 1; c 2;\nb 1; c 2;\n", "b", "2", "further keys"),
        ("a.env", 'A="$B x"\n', "A", "$B y", "the shell expands"),
        ("a.env", "A=two words\n", "A", "1", "not one word"),
        ("/boot/config.txt", "a=1\rb=2\r", "a", "2", "carriage return"),
        ("a.env", "A=(1 2)\n", "A", "1", "not one word"),
        ("cmdline.txt", CMDLINE, "console", "tty2", "more than once"),
        ("cmdline.txt", CMDLINE, "quiet", "1", "gives no single value"),
        ("cmdline.txt", CMDLINE, "isolcpus", '1"', "a change to something else"),
        ("cmdline.txt", CMDLINE + "a=1\n", "a", "2", "not on the first line"),
        ("/boot/config.txt", CONFIG_TXT, "arm_freq", "1", "more than once.*as in pi4.arm_freq"),
        ("/boot/config.txt", CONFIG_TXT, "dtparam.audio", "on,uart0", "a change to something else"),
        ("/boot/config.txt", CONFIG_TXT, "gpu_mem", "1" * 91, "over 98 characters"),
        ("a.service", UNIT, "ExecReload", "/bin/a \\", "a change to something else"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_proved_is_refused(name, text, key, level, why):
    with pytest.raises(Refused, match=why):
        parse(name, text).with_value(key, level)
