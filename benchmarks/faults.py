"""Strikes a run on four lab sensors with seeded random faults, and checks its trials and what it leaves behind.

sudo .venv/bin/python benchmarks/faults.py [--faults 200] [--seed 1]
sudo .venv/bin/python benchmarks/faults.py --cut-off     # how much a sensor that hangs delays the other three
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import yaml
from lab_runs import PLAYBOOK, Check

from factorbench.lab import Lab, down, up
from factorbench.results.store import HostFolder, runs_of

SETTING = "/proc/sys/net/core/somaxconn"
RESTORE_AFTER_S = 3
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)
# Runs at each new SSH connection, in that connection's own mount namespace.
DOOR = """
door={folder}/${{1##*.}}
if [[ -e $door.off ]]; then exit 1; fi
if [[ -e $door.hung ]]; then exec nsenter --net="/run/netns/$1" cat >/dev/null 3>&1; fi
if [[ -e $door.boot ]]; then mount --no-mtab --bind "$door.boot" /proc/sys/kernel/random/boot_id; fi
"""


def comes_true(condition: Callable[[], object], seconds: float) -> bool:
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.05)
    return bool(condition())


class Night:
    """One run of a sweep, started again whenever it has stopped."""

    def __init__(self, lab: Lab, folder: Path, replicates: int, trial_s: float = 0, **keys: Any) -> None:
        self.lab, self.folder, self.replicates = lab, folder, replicates
        self.results, self.output = folder / "results", folder / "output"
        self.original = self.setting(lab.sensors[0])
        # The score is what the sensor holds, and no two trials can print the same serial.
        run = f'sleep {trial_s}; echo "{{\\"score\\": $(cat {SETTING}), \\"serial\\": $(date +%s%3N)}}"'
        factor = {"name": "depth", "sysctl": "net.core.somaxconn", "levels": [100, 200], "condition": True}
        experiment = {"workload": {"type": "command", "run": run}, "response": {"metric": "score", "goal": "maximize"}}
        experiment |= {"experiment": "night", "factors": [factor], "replicates": replicates, **keys}  # type: ignore[dict-item]
        (folder / "vars.yml").write_text(yaml.safe_dump(experiment))
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [str(Path(sys.executable).with_name("ansible-playbook")), str(PLAYBOOK), f"-i{self.lab.inventory}"]
        command += [f"-evars_file={self.folder}/vars.yml", f"-eresults_dir={self.results}"]
        environment = os.environ | {"ANSIBLE_LOCAL_TEMP": str(self.folder / "ansible"), "PYTHONUNBUFFERED": "1"}
        with self.output.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
            )

    def end(self) -> None:
        if self.process:
            self.process.kill()

    def hosts(self) -> list[HostFolder]:
        return [run.host(sensor) for run in runs_of(self.results / "night") for sensor in self.lab.sensors]

    def measured(self) -> int:
        return sum(row["status"] == "ok" for host in self.hosts() for row in host.trials_table.rows())

    def run_until(self, trials: float) -> bool:
        """False if it has finished first. A run that has been started again makes at least one trial."""
        for _ in range(5):
            if self.process is None or self.process.poll():
                trials = max(trials, self.measured() + 1)
                self.start()
            assert self.process
            while self.process.poll() is None:
                if self.measured() >= trials:
                    return True
                time.sleep(0.1)
            if self.process.returncode == 0:
                return False
        sys.exit(f"The run keeps stopping:\n{self.output.read_text()[-3000:]}")

    def setting(self, sensor: str, value: str = "") -> str:
        command = f"echo {value} >{SETTING}" if value else f"cat {SETTING}"
        enter = ["nsenter", f"--net=/run/netns/{self.lab.namespace(sensor)}", "sh", "-c", command]
        return subprocess.check_output(enter, text=True).strip()

    def processes(self, sensor: str) -> dict[int, str]:
        found = {}
        for pid in subprocess.check_output(["ip", "netns", "pids", self.lab.namespace(sensor)]).split():
            with suppress(OSError):
                found[int(pid)] = Path(f"/proc/{int(pid)}/cmdline").read_text().replace("\0", " ")
        return found

    def signal_all(self, sensor: str, number: int, only: str = "") -> None:
        for pid, command in self.processes(sensor).items():
            with suppress(ProcessLookupError):
                os.kill(pid, number if only in command else 0)

    def door(self, sensor: str, state: str) -> Path:
        return self.lab.layout.hosts_dir / f"{sensor}.{state}"

    def left_behind(self) -> list[str]:
        left = []
        for sensor in self.lab.sensors:
            left += [f"{sensor}: {held}" for held in [self.setting(sensor)] if held != self.original]
            left += [f"{sensor}: {job}" for job in self.processes(sensor).values() if job and "sshd" not in job]
            left += map(str, self.lab.state_dir(sensor).glob("*"))
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                left += [process.name] * (str(self.results).encode() in (process / "cmdline").read_bytes())
        return left


class Faults:
    def __init__(self, night: Night, draw: random.Random) -> None:
        self.night, self.draw = night, draw
        self.signals = draw.sample(SIGNALS, len(SIGNALS))
        self.left: list[str] = []
        self.restored_in: list[float] = []

    def stop_signal(self, _: str) -> None:
        """A sensor is then as found: at once, or after SIGKILL by its own watchdog."""
        night, process, number = self.night, self.night.process, self.signals.pop(0)
        assert process
        self.signals.append(number)
        began = time.monotonic()
        self.draw.choice([os.kill, os.killpg])(process.pid, number)
        process.wait()
        if not comes_true(lambda: not night.left_behind(), 30 if number == signal.SIGKILL else 2):
            self.left += [f"after {number.name}, {each}" for each in night.left_behind()]
        self.restored_in += [time.monotonic() - began] * (number == signal.SIGKILL)

    def dropped_connection(self, sensor: str) -> None:
        self.night.signal_all(sensor, signal.SIGKILL, only="sshd")

    def death(self, sensor: str) -> None:
        """It loses its processes and settings, and comes back with a new boot id."""
        night = self.night
        night.door(sensor, "off").touch()
        night.signal_all(sensor, signal.SIGKILL, only="sshd")
        while any(night.processes(sensor).values()):
            night.signal_all(sensor, signal.SIGKILL)
        night.setting(sensor, night.original)
        night.door(sensor, "boot").write_text(Path("/proc/sys/kernel/random/uuid").read_text())
        time.sleep(self.draw.uniform(0, 1.5))
        night.door(sensor, "off").unlink()
        # A namespace gets no boot unit or crontab line, so this runs what they would.
        hook = f"bash {night.lab.state_dir(sensor)}/sensor/factorbench-watchdog </dev/null >/dev/null 2>&1"
        ssh = ["ssh", "-F", str(night.lab.layout.ssh_config), "-o", "ControlPath=none", sensor, hook]
        subprocess.run(ssh, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False)

    def full_sensor_disk(self, sensor: str) -> None:
        self._fill(self.night.lab.state_dir(sensor))

    def full_control_disk(self, _: str) -> None:
        self._fill(self.night.results)
        # It may be stopping because of it.
        assert self.night.process
        measured = self.night.measured()
        comes_true(lambda: self.night.measured() > measured + 4 or self.night.process.poll() is not None, 30)  # type: ignore[union-attr]

    def _fill(self, disk: Path) -> None:
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(2**25))
        time.sleep(self.draw.uniform(0.3, 1.5))
        (disk / "filler").unlink(missing_ok=True)

    def saved_table(self, sensor: str) -> None:
        """As a spreadsheet saves it, from a copy that may be some rows behind."""
        table = next(host for host in self.night.hosts() if host.name == sensor).trials_table.path
        with suppress(FileNotFoundError):
            lines = table.read_text(encoding="utf-8-sig").splitlines()
            lines = lines[: max(1, len(lines) - self.draw.choice([0, 0, 2]))]
            end = self.draw.choice(["\r\n", "\r"])
            table.write_text(end.join([*lines, ""]), encoding=self.draw.choice(["utf-8", "utf-8-sig"]), newline="")

    def kinds(self) -> Iterator[Callable[[str], None]]:
        """One of each first. After that, those that stop the run are rarer."""
        stopping = [self.stop_signal, self.full_control_disk]
        others = [self.dropped_connection, self.death, self.full_sensor_disk, self.saved_table]
        yield from self.draw.sample(stopping + others, 6)
        while True:
            yield from self.draw.choices(stopping + others, [10, 4, 24, 20, 18, 24])


def random_faults(lab: Lab, folder: Path, count: int, seed: int) -> Iterator[Check]:
    draw, struck = random.Random(seed), Counter[str]()
    # Trials go on while a fault lasts, and must not run out however fast the machine is.
    night = Night(lab, folder, count // 2 + 6, trial_s=0.5, recovery={"restore_after": RESTORE_AFTER_S})
    seen: dict[tuple[str, str], dict[str, str]] = {}
    faults, total = Faults(night, draw), 2 * night.replicates * len(lab.sensors)
    with ExitStack() as cleanup:
        for disk, size in [(night.results, "16m"), *((lab.state_dir(sensor), "1m") for sensor in lab.sensors)]:
            disk.mkdir(exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", disk], check=True)
            cleanup.callback(subprocess.run, ["umount", "--lazy", str(disk)])
        cleanup.callback(night.end)
        for number, strike in zip(range(count), faults.kinds(), strict=False):
            if not night.run_until(1 + 3 * number):
                break
            seen |= {(host.name, r["trial"]): r for host in night.hosts() for r in host.trials_table.rows()}
            time.sleep(draw.uniform(0, 0.3))
            strike(draw.choice(lab.sensors))
            struck[strike.__name__.replace("_", " ")] += 1
        night.run_until(total + 1)
        comes_true(lambda: not night.left_behind(), 5)
        yield f"{struck.total()} of {count} faults struck: {dict(struck)}", struck.total() == count
        yield from _judge(night, seen)
        left = faults.left + night.left_behind()
        yield f"{len(left)} processes, settings or files were left behind {left or ''}", not left
        if faults.restored_in:
            slowest = max(faults.restored_in)
            limit = RESTORE_AFTER_S + 60
            yield (
                f"as found {slowest:.1f} s at most after SIGKILL, with restore_after {RESTORE_AFTER_S}",
                slowest < limit,
            )


def _judge(night: Night, seen: dict[tuple[str, str], dict[str, str]]) -> Iterator[Check]:
    rows = {(host.name, row["trial"]): row for host in night.hosts() for row in host.trials_table.rows()}
    good = {key: row for key, row in rows.items() if row["status"] == "ok"}
    made = Counter((sensor, int(row["setup"])) for (sensor, _), row in good.items())
    planned = [(sensor, setup + 1) for sensor in night.lab.sensors for setup in range(2 * night.replicates)]
    output = night.output.read_text()
    printed = re.findall(r"^(\w+)  round \d+  trial (\d+) ", output, re.MULTILINE)
    lost = sum(setup not in made for setup in planned) + sum(key not in rows for key in printed)
    lost += sum(not row.items() <= rows.get(key, {}).items() for key, row in seen.items())
    doubled = made.total() - len(made) + len(printed) - len(set(printed))
    doubled += len(good) - len({(sensor, row["serial"]) for (sensor, _), row in good.items()})
    doubled += sum(len(host.trials_table.rows()) for host in night.hosts()) - len(rows)
    wrong = sum(float(row["score"]) != int(row["depth"]) for row in good.values())
    yield f"{len(good)} trials and {len(rows) - len(good)} failed: {lost} lost, {doubled} doubled", not lost + doubled
    yield f"{wrong} trials ran under another level than their row's", not wrong
    yield f"{output.count('Traceback')} tracebacks", "Traceback" not in output


def cut_off(lab: Lab, folder: Path) -> Iterator[Check]:
    """From the start of the command to the third verdict. The sensor hangs, which takes longer to tell than a death."""
    *others, victim = lab.sensors
    seconds = []
    for hangs in (False, True):
        (place := folder / str(hangs)).mkdir()
        night, began = Night(lab, place, replicates=10, trial_s=2), time.time()
        try:
            night.run_until(3 * len(lab.sensors))
            if hangs:
                night.door(victim, "hung").touch()
                night.signal_all(victim, signal.SIGSTOP)
            night.run_until(2 * night.replicates * len(others))
            verdicts = [host.verdict_file for host in night.hosts() if host.name in others]
            comes_true(lambda: all(map(Path.exists, verdicts)), 600)  # noqa: B023
            seconds.append(max(file.stat().st_mtime for file in verdicts) - began)
            night.door(victim, "hung").unlink(missing_ok=True)
            night.signal_all(victim, signal.SIGKILL if hangs else 0)
            night.run_until(2 * night.replicates * len(others) + 4)
            assert night.process
            night.process.terminate()
            night.process.wait()
        finally:
            night.end()
    usual, delayed = seconds
    yield (
        f"three sensors took {delayed:.1f} s, {delayed / usual:.2f} times their usual {usual:.1f} s",
        delayed <= 1.2 * usual,
    )
    yield f"the fourth came back, and made {night.measured() - 60} trials", night.measured() - 60 > 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cut-off", action="store_true")
    options, name, checks = parser.parse_args(), f"faults-{os.getpid()}", []
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as cleanup:
        cleanup.callback(down, name)
        lab, folder = up(4, [100], name=name), Path(temporary)
        enter = lab.layout.ssh_dir / "enter.bash"
        enter.write_text(enter.read_text().replace("set -eu\n", "set -eu\n" + DOOR.format(folder=lab.layout.hosts_dir)))
        found = cut_off(lab, folder) if options.cut_off else random_faults(lab, folder, options.faults, options.seed)
        try:
            for text, met in found:
                print(f"{'met   ' if met else 'MISSED'}  {text}", flush=True)
                checks.append(met)
        finally:
            if not (checks and all(checks)):
                print(*(log.read_text() for log in folder.rglob("output") if log.is_file()), file=sys.stderr)
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
