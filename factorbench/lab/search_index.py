"""A real OpenSearch for a lab's sensors. It runs in the generator's namespace, so it ends with the lab."""

import json
import os
import pwd
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from factorbench.errors import FactorbenchError
from factorbench.lab import network, programs
from factorbench.lab.layout import GENERATOR, Layout

URL = f"http://{network.SERVICE_ADDRESS}:9200"
PREFIX = Path("/var/cache/factorbench/opensearch")
"""conda-forge's package with its Java, where the Makefile installs it."""

_INSTALLED = PREFIX / "libexec/opensearch"
_PATIENCE_S = 300
# The quick compiler and the simplest collector leave the most CPU to the sensors.
_JAVA_OPTIONS = "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC -XX:-AlwaysPreTouch"
_SETTINGS = f"""\
discovery.type: single-node
http.host: {network.SERVICE_ADDRESS}
node.name: lab
cluster.routing.allocation.disk.threshold_enabled: false
"""


def require() -> None:
    programs.require({"curl": "curl", "setpriv": "util-linux"})
    if not _INSTALLED.is_dir():
        raise FactorbenchError(
            f"lab: OpenSearch is not in {PREFIX}. Install it with: "
            f"micromamba create --yes --prefix {PREFIX} --channel conda-forge opensearch=3.5.0"
        )


def start(layout: Layout) -> None:
    """Returns once it is ready for a trial."""
    require()
    network.add_service_links(layout)
    # OpenSearch refuses to run as root, and writes below its own folder.
    home, user = layout.hosts_dir / "opensearch", pwd.getpwnam("nobody")
    for name in ("bin", "config", "agent"):
        shutil.copytree(_INSTALLED / name, home / name)
    for name in ("logs", "plugins", "tmp"):
        (home / name).mkdir()
    (home / "config/opensearch.yml").write_text(_SETTINGS)
    for path in (home, *home.rglob("*")):
        os.chown(path, user.pw_uid, user.pw_gid)
    for name in ("lib", "modules"):
        (home / name).symlink_to(_INSTALLED / name)
    environment = {
        "PATH": programs.SYSTEM_PATH,
        "OPENSEARCH_JAVA_HOME": str(PREFIX / "lib/jvm"),
        "OPENSEARCH_JAVA_OPTS": _JAVA_OPTIONS,
        "OPENSEARCH_TMPDIR": str(home / "tmp"),
    }
    as_user = ("setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups")
    output = home / "logs/output.txt"
    with output.open("w") as log:
        server = subprocess.Popen(
            [*_inside(layout), *as_user, home / "bin/opensearch"],
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    deadline = time.monotonic() + _PATIENCE_S
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(FactorbenchError):
            _warm_up(layout)
            return
        time.sleep(0.5)
    said = "\n".join(output.read_text(errors="replace").splitlines()[-10:])
    raise FactorbenchError(f"lab: OpenSearch did not start. Its last lines:\n{said}")


def _warm_up(layout: Layout) -> None:
    """A cold Java is so slow that the first trials would lose alerts."""
    batch = '{"index": {}}\n{"timestamp": "2020-01-01", "alert": {"signature": "warm-up"}}\n' * 500
    for _ in range(10):
        ask(layout, "POST", "warm-up/_bulk?refresh", batch)
        ask(layout, "GET", "warm-up/_count")
    ask(layout, "DELETE", "warm-up")


def ask(layout: Layout, method: str, path: str, body: str = "") -> Any:
    """One request to the lab's OpenSearch, to which the control host has no route."""
    curl = ("curl", "--disable", "--noproxy", "*", "--silent", "--show-error", "--fail", "--max-time", "60")
    sent = ("--header", "Content-Type: application/json", "--data-binary", body) if body else ()
    return json.loads(programs.run(*_inside(layout), *curl, "--request", method, *sent, f"{URL}/{path}"))


def _inside(layout: Layout) -> tuple[str, ...]:
    return ("nsenter", f"--net={network.NAMESPACES / layout.namespace(GENERATOR)}")
