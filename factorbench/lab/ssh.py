"""SSH into the lab: its own keys, and an sshd per connection that listens on no port."""

import shutil
from pathlib import Path

from factorbench.lab.layout import GUEST, GUEST_MANAGEMENT, Layout
from factorbench.lab.network import last_hop
from factorbench.lab.programs import SYSTEM_PATH, find, run

_PRIVILEGE_SEPARATION_DIR = Path("/run/sshd")  # Compiled into sshd, and made by its service only when that runs.


def client_key(layout: Layout) -> Path:
    return layout.ssh_dir / "client_key"


def host_key(layout: Layout) -> Path:
    return layout.ssh_dir / "host_key"


def control_path(layout: Layout) -> str:
    return f"{layout.ssh_dir}/%r@%n"


def configure(layout: Layout, cgroups: dict[str, Path]) -> None:
    folder = layout.ssh_dir
    folder.mkdir(mode=0o700)
    (folder / "cgroups").mkdir()
    _PRIVILEGE_SEPARATION_DIR.mkdir(mode=0o755, exist_ok=True)
    shutil.copy(Path(__file__).with_name("enter.bash"), folder)
    for key in (client_key(layout), host_key(layout)):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "factorbench-lab", "-f", key)
    (folder / "known_hosts").write_text("* " + host_key(layout).with_suffix(".pub").read_text())
    for host in layout.namespace_hosts:
        (folder / f"{host}.sshd").write_text(_server_config(layout, host, cgroups.get(host)))
    layout.ssh_config.write_text(_client_config(layout))


def _root_is_locked() -> bool:
    return run("getent", "shadow", "root").split(":")[1].startswith("!")


def _server_config(layout: Layout, host: str, cgroup: Path | None) -> str:
    # Started by sshd, bash reads ~/.bashrc even for one command, unless SHLVL says that it is not the first shell.
    variables = f"SHLVL=1 PATH={SYSTEM_PATH} FACTORBENCH_STATE={layout.state_dir(host)}"
    if cgroup:
        variables += f" FACTORBENCH_CGROUP={cgroup}"
    # PAM costs time, but without it sshd turns a locked account away even when it has a key.
    return f"""\
HostKey {host_key(layout)}
AuthorizedKeysFile {client_key(layout)}.pub
AuthenticationMethods publickey
AllowUsers root
PermitRootLogin prohibit-password
UsePAM {"yes" if _root_is_locked() else "no"}
PermitUserRC no
PrintMotd no
PrintLastLog no
Compression no
MaxSessions 200
LogLevel ERROR
Subsystem sftp internal-sftp
SetEnv {variables}
"""


def _client_config(layout: Layout) -> str:
    folder = layout.ssh_dir
    enter = f"env PATH={SYSTEM_PATH} unshare --mount --propagation slave bash {folder}/enter.bash"
    guest = f"""\
Host {GUEST}
    ProxyCommand {find("ip")} netns exec {last_hop(layout)} {find("nc")} {GUEST_MANAGEMENT.far.address} 22
    ServerAliveInterval 5
    ServerAliveCountMax 6
"""
    return f"""\
{guest if layout.vm else ""}\
Host {" ".join(layout.namespace_hosts)}
    ProxyCommand {enter} {layout.prefix}%n {find("sshd")} {folder}/%n.sshd
Host *
    ProxyCommand sh -c 'echo "The lab {layout.name} has no host %n: see factorbench lab up --help" >&2'
    User root
    IdentityFile {client_key(layout)}
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {folder}/known_hosts
    StrictHostKeyChecking yes
    UpdateHostKeys no
    KexAlgorithms curve25519-sha256
    ControlMaster auto
    ControlPath {control_path(layout)}
    ControlPersist 60
"""
