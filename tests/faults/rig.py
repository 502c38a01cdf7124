"""A lab whose hosts can be broken, and ways to see what a run left on them."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from playbook import on

from factorbench.lab.processes import close_control_masters

QUEUE = "/proc/sys/net/core/somaxconn"
TTL = "/proc/sys/net/ipv4/ip_default_ttl"
DEPTH = {"name": "depth", "sysctl": "net.core.somaxconn", "low": 100, "high": 200}
# A condition makes a sweep, whose number of trials is known: levels x replicates, and retries.
SWEPT_DEPTH = DEPTH | {"condition": True}
SCORE = f'echo "{{\\"score\\": $(cat {QUEUE})}}"'
TRICKLE = {"type": "tcpreplay", "pps": 100, "seconds": 0.5}

# Runs at each new SSH connection, in that connection's own mount namespace.
_DOOR = """
door={folder}/${{1##*.}}
if [[ -e $door.hung ]]; then exec nsenter --net="/run/netns/$1" cat >/dev/null 3>&1; fi
if [[ -e $door.off ]]; then
    refusals=$(<"$door.off")
    if ((refusals == 1)); then rm "$door.off"; else echo $((refusals - 1)) >"$door.off"; fi
    exit 1
fi
if [[ -e $door.boot ]]; then mount --no-mtab --bind "$door.boot" /proc/sys/kernel/random/boot_id; fi
if [[ -e $door.enter ]]; then . "$door.enter"; fi
"""


def experiment(run=SCORE, *, factors=(SWEPT_DEPTH,), workload=(), **keys):
    return {
        "experiment": "faults",
        "workload": {"type": "command", "run": run, **dict(workload)},
        "response": {"metric": "score", "goal": "maximize"},
        "factors": list(factors),
        "replicates": 1,
        **keys,
    }


def await_true(condition, what, seconds=180):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, f"still waiting for {what}"
        time.sleep(0.05)
    return found


def kill(process):
    """End a playbook as a power cut of the control host would, and return what it printed."""
    os.killpg(process.pid, signal.SIGKILL)
    return process.communicate()[0]


def marked_processes(mark):
    """The command lines, by process id, of those whose environment holds `mark`."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


class Rig:
    """Faults are shell commands, so that a workload can bring one about at an exact point of a run."""

    def __init__(self, lab):
        self.lab = lab
        self.hosts = lab.layout.namespace_hosts
        # Removed with the lab.
        self.folder = lab.layout.hosts_dir / "rig"
        (self.folder / "bin").mkdir(parents=True)
        enter = lab.layout.ssh_dir / "enter.bash"
        enter.write_text(enter.read_text().replace("set -eu\n", "set -eu\n" + _DOOR.format(folder=self.folder)))
        for host in self.hosts:
            config = lab.layout.ssh_dir / f"{host}.sshd"
            config.write_text(config.read_text().replace(" PATH=", f" PATH={self.folder}/bin:"))
        self.as_found = self.settings()

    def on(self, host, command):
        return on(self.lab, host, command)

    def _signal_all(self, host, name):
        # From outside the namespace, so that the one who signals is not among the signalled.
        everyone = f"$(ip netns pids {self.lab.namespace(host)})"
        return f"env -i setsid nsenter --net=/proc/{os.getpid()}/ns/net sh -c 'kill -{name} {everyone}'"

    def drop(self, host, refusals=-1):
        """It dies, and turns so many connections away. By default all."""
        return f"echo {refusals} >{self.folder}/{host}.off; {self._signal_all(host, 'KILL')}"

    def hang(self, host):
        return f"touch {self.folder}/{host}.hung; {self._signal_all(host, 'STOP')}"

    def reboot(self, host):
        """What a reboot does to a run: a new boot id, no process, and the kernel's own settings."""
        default = self.as_found[host].split()[0]
        forget = f"nsenter --net=/run/netns/{self.lab.namespace(host)} sh -c 'echo {default} >{QUEUE}'"
        return (
            f"cat /proc/sys/kernel/random/uuid >{self.folder}/{host}.boot; {forget}; {self._signal_all(host, 'KILL')}"
        )

    def revive(self, host):
        return f"rm -f {self.folder}/{host}.off {self.folder}/{host}.hung; {self._signal_all(host, 'KILL')} || :"

    def do(self, fault):
        subprocess.run(fault, shell=True, check=True, stderr=subprocess.DEVNULL)

    @contextmanager
    def small_disk(self, folder, kib):
        folder.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kib}k,mode=755", "tmpfs", folder], check=True)
        try:
            # A connection sees only the mounts that were there when it was made.
            close_control_masters(self.lab.layout.ssh_dir)
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)

    def script(self, name, steps, otherwise=SCORE):
        """A program on every host's PATH. `steps` holds, by host, what it does first at its nth call."""
        cases = "".join(f"{host}.{n}) {step};;\n" for host, own in steps.items() for n, step in own.items())
        path = self.folder / "bin" / name
        path.write_text(
            "#!/bin/bash\n"
            f"host=${{FACTORBENCH_STATE##*/}}; echo >>{path}.$host\n"
            f"case $host.$(wc -l <{path}.$host) in\n{cases}esac\n{otherwise}\n"
        )
        path.chmod(0o755)
        return name

    def jobs(self, host):
        """What runs on the host, SSH aside."""
        listed = subprocess.run(["ip", "netns", "pids", self.lab.namespace(host)], capture_output=True, text=True)
        found = []
        for pid in listed.stdout.split():
            with suppress(OSError):
                found.append(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " "))
        return [command for command in found if command and "sshd" not in command]

    def settings(self):
        return {host: self.on(host, f"cat {QUEUE} {TTL}; ip -o link show | cut -d' ' -f2,3") for host in self.hosts}

    def assert_as_found(self):
        assert (settings := self.settings()) == self.as_found, settings
        assert not (files := [path for host in self.hosts for path in self.lab.state_dir(host).rglob("*")]), files
        with suppress(AssertionError):
            await_true(lambda: not any(map(self.jobs, self.hosts)), "the last requests to end", 10)
        left = {host: jobs for host in self.hosts if (jobs := self.jobs(host))}
        assert not left, left


def knob_factor(project, **more):
    """A setting of the user's own, kept in HOST.knob. Its tasks use a variable of the experiment file, `knobs`."""
    knob = "{{ (knobs ~ '/' ~ inventory_hostname ~ '.knob') | quote }}"
    read = [
        {"ansible.builtin.raw": f"cat {knob}", "register": "knob"},
        {"ansible.builtin.set_fact": {"current": "{{ knob.stdout | trim }}"}},
    ]
    project.write("read.yml", read)
    project.write("apply.yml", [{"ansible.builtin.raw": f"printf %s {{{{ level | quote }}}} >{knob}"}])
    return {"name": "knob", "tasks": {"read": "read.yml", "apply": "apply.yml"}, "low": 1, "high": 2, **more}
