"""Debian's own files, edited and then given to their own programs."""

import subprocess
from pathlib import Path

import pytest

from factorbench.editing import Refused, parse

pytestmark = pytest.mark.slow

NGINX = "/etc/nginx/nginx.conf"
SURICATA = "/etc/suricata/suricata.yaml"
SSHD = "/usr/share/openssh/sshd_config"
RSYSLOG = "/etc/rsyslog.conf"
UNIT = "/lib/systemd/system/suricata.service"


def edited_copy(path, levels, folder):
    """Checks that one line changes for each key."""
    before = Path(path).read_text()
    document = parse(path, before)
    for key, level in levels.items():
        document = document.with_value(key, level)
    lines = zip(before.splitlines(), document.text.splitlines(), strict=True)
    assert sum(old != new for old, new in lines) == len(levels)
    copy = folder / Path(path).name
    copy.write_text(document.text)
    return copy


def said(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_nginx(tmp_path):
    own = {"pid": f"{tmp_path}/pid", "error_log": "stderr", "access_log": "off"}
    copy = edited_copy(NGINX, own | {"worker_connections": "64", "http.gzip": "off"}, tmp_path)
    # The stock site would open port 80.
    copy.write_text(copy.read_text().replace("/etc/nginx/sites-enabled/", f"{tmp_path}/none/"))
    assert "test is successful" in said("/usr/sbin/nginx", "-t", "-e", "stderr", "-c", copy)


def test_suricata(tmp_path):
    levels = {"af-packet.0.cluster-id": "7", "flow.memcap": "1gb", "vars.address-groups.HOME_NET": "[10.0.0.0/8,::1]"}
    dumped = said("suricata", "--dump-config", "-c", edited_copy(SURICATA, levels, tmp_path)).splitlines()
    stock = said("suricata", "--dump-config", "-c", SURICATA).splitlines()
    assert set(dumped) - set(stock) == {f"{key} = {level}" for key, level in levels.items()}
    assert len(dumped) == len(stock)


def test_sshd(tmp_path):
    copy = edited_copy(SSHD, {"x11forwarding": "no", "AcceptEnv": "TZ LC_*", "Include": f"{tmp_path}/*.conf"}, tmp_path)
    said("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key")
    Path("/run/sshd").mkdir(exist_ok=True)
    shown = said("/usr/sbin/sshd", "-T", "-h", tmp_path / "key", "-f", copy).splitlines()
    assert {"x11forwarding no", "acceptenv TZ", "acceptenv LC_*"} <= set(shown)


def test_rsyslog(tmp_path):
    copy = edited_copy(RSYSLOG, {"$FileCreateMode": "0600", "$WorkDirectory": str(tmp_path)}, tmp_path)
    assert "error" not in said("/usr/sbin/rsyslogd", "-N", "1", "-f", copy)


def test_a_systemd_unit(tmp_path):
    levels = {"Service.Restart": "always", "ExecReload": "/bin/true ; /bin/kill -HUP $MAINPID"}
    copy = edited_copy(UNIT, levels, tmp_path)
    assert copy.name not in said("systemd-analyze", "verify", "--man=no", copy)


@pytest.mark.parametrize("path", [NGINX, SSHD, RSYSLOG, UNIT])
def test_every_key_is_edited_on_its_own_line_or_refused(path):
    stock, made = parse(path, Path(path).read_text()), 0
    for entry in stock.entries:
        try:
            lines = zip(stock.text.split("\n"), stock.with_value(entry.key, "zz").text.split("\n"), strict=True)
        except Refused:
            continue
        ((old, new),) = ((old, new) for old, new in lines if old != new)
        assert new.rstrip(";").endswith("zz") or "#" in old
        made += 1
    assert made > len(stock.entries) / 2
