"""How often `factorbench rule-costs` is right, on a real rule set and real traffic.

sudo .venv/bin/python benchmarks/rule_costs.py RULES_FOLDER PCAP [planted[=SEED]] [agreement] [reload]

planted    five costly rules of different kinds are hidden in the files, by each of three seeds or by SEED
agreement  two runs on the rules as they are; then suricata-update takes the proposal, and plain Suricata is timed
reload     the peak that a memory cgroup sees when plain Suricata reloads, with the same rules and with an update
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from lab_runs import SENSOR, Check

from factorbench import workloads
from factorbench.lab import Lab, down, up
from factorbench.packets import fresh_flows, replayable

CONFIG = Path(workloads.__file__).with_name("data") / "suricata.yaml"
QUOTA_PCT = 25
MOST_MINUTES = 15
LAPS = 16
PLANTED = {
    9100001: 'alert ip any any -> any any (msg:"no content"; pcre:"/[^\\s]{12}[=:][A-Z]{9}[0-9]{9}/";',
    9100002: 'alert http any any -> any any (msg:"weak pattern"; file_data; content:"e"; '
    'pcre:"/(?:\\w+\\W){3}\\w{70}/";',
    9100003: 'alert tcp any any -> any any (msg:"flowbit"; flowbits:isset,seen; '
    'pcre:"/(?:[^a-z]*[a-z]){3}[a-z ]{90}/";',
    9100004: 'alert tcp any any -> any any (msg:"backtracking"; content:"|00|"; content:"|01|"; distance:0; '
    'content:"|02|"; distance:0; byte_test:4,=,305419896,0,relative;',
    9100005: 'alert http any any -> any any (msg:"long pattern"; flow:to_client; content:"HTTP/1.1 200 OK"; '
    'pcre:"/.{0,40}?[^\\x00]{30}\\x07{9}[0-9]/s";',
}
SETTER = 'alert tcp any any -> any any (msg:"setter"; flags:S; flowbits:set,seen; flowbits:noalert; sid:9100000;)'


@dataclass
class Bench:
    lab: Lab
    folder: Path
    rules: Path
    pcap: Path
    plain_runs: list[dict[str, Any]] = field(default_factory=list)

    def rule_costs(self, rules: Path, seed: int) -> dict[str, Any]:
        workload = {"type": "suricata", "rules": str(rules), "threads": 1}
        traffic = {"type": "tcpreplay", "pcap": str(self.pcap)}
        file = self.folder / "vars.yml"
        file.write_text(yaml.safe_dump({"experiment": "site", "workload": workload, "traffic": traffic, "seed": seed}))
        command = [sys.executable, "-m", "factorbench", "rule-costs", "--json", "-i", str(self.lab.inventory)]
        began = time.monotonic()
        printed = subprocess.check_output([*command, "--results-dir", self.folder, file], stdin=subprocess.DEVNULL)
        return {**json.loads(printed), "minutes": (time.monotonic() - began) / 60}

    def plain_run(self, number: int) -> dict[str, Any]:
        """Of the rules as they are."""
        while len(self.plain_runs) < number:
            self.plain_runs.append(self.rule_costs(self.rules, seed=len(self.plain_runs) + 1))
        return self.plain_runs[number - 1]

    def updated(self, name: str, disable_conf: Path) -> tuple[Path, str]:
        """The rules as suricata-update merges them, and what it said. With a source of its own it fetches nothing."""
        source = shutil.make_archive(str(self.folder / "source"), "gztar", self.rules)
        command = ["suricata-update", "--no-test", "--no-reload", "--url", Path(source).as_uri()]
        command += ["-D", str(self.folder), "-o", str(self.folder / name), "--disable-conf", str(disable_conf)]
        said = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        return self.folder / name / "suricata.rules", said

    def suricata(self, rules: Path, *source: object) -> list[str]:
        return [
            "suricata",
            "-c",
            str(CONFIG),
            "-S",
            str(rules),
            "-l",
            tempfile.mkdtemp(dir=self.folder),
            *map(str, source),
        ]


def planted(bench: Bench, seeds: list[int]) -> Iterator[Check]:
    for seed in seeds:
        chance, rules = random.Random(seed), Path(shutil.copytree(bench.rules, bench.folder / f"planted-{seed}"))
        files = sorted(rules.glob("*.rules"))
        for rule in (SETTER, *(f"{text} sid:{sid};)" for sid, text in PLANTED.items())):
            [file] = chance.choices(files, [file.stat().st_size for file in files])
            lines = file.read_text().splitlines()
            lines.insert(chance.randrange(len(lines)), rule)
            file.write_text("\n".join(lines) + "\n")
        found = bench.rule_costs(rules, seed)
        top = {rule["sid"]: rule["share_pct"] for rule in found["rules"][:10]}
        yield f"seed {seed}: {len(PLANTED.keys() & top)} of 5 in the top ten, {top}", PLANTED.keys() <= top.keys()
        yield f"seed {seed}: {found['minutes']:.1f} minutes", found["minutes"] < MOST_MINUTES


def workers_s(commands: list[list[str]]) -> list[float]:
    """The CPU time of each one's worker thread. They share one CPU, so that its changing speed is the same for all."""
    processes = [subprocess.Popen(["taskset", "-c", "0", *each], stdout=subprocess.DEVNULL) for each in commands]
    seconds = dict.fromkeys(processes, 0.0)
    while running := [process for process in processes if process.poll() is None]:
        for process in running:
            with suppress(OSError):
                for thread in Path(f"/proc/{process.pid}/task").iterdir():
                    if (thread / "comm").read_text().startswith("W#"):
                        seconds[process] = int((thread / "schedstat").read_text().split()[0]) / 1e9
        time.sleep(0.02)
    return list(seconds.values())


def sids_in(rules: str) -> set[str]:
    return set(re.findall(r"(?m)^alert .*\bsid: ?(\d+);", rules))


def agreement(bench: Bench) -> Iterator[Check]:
    one, other = ([group["name"] for group in bench.plain_run(number)["groups"]] for number in (1, 2))
    agree = bool(one and other) and set(one[:3]) <= set(other[:5]) and set(other[:3]) <= set(one[:5])
    yield f"each run's three costliest groups are among the other's five: {one[:5]} and {other[:5]}", agree

    found = bench.plain_run(1)
    if not found["proposal"]:
        yield "nothing was proposed", False
        return
    proposed = set(found["proposal"]["keys"])
    text = "".join(file.read_text() for file in sorted(bench.rules.glob("*.rules")))
    merged, _ = bench.updated("merged", Path(os.devnull))
    disabled, said = bench.updated("disabled", Path(found["folder"], "disable.conf"))
    # suricata-update also turns on setters of flowbits that the files have commented out, for as long as one is needed.
    gone = (sids_in(merged.read_text()) - sids_in(disabled.read_text())) & sids_in(text)
    is_exact = gone == proposed and "Failed to parse" not in said
    yield f"suricata-update disabled {len(gone)} of {len(proposed)} proposed rules", is_exact

    whole, kept = bench.folder / "whole.rules", bench.folder / "kept.rules"
    whole.write_text(text)
    kept.write_text("".join(line for line in text.splitlines(keepends=True) if not sids_in(line) & proposed))
    once = replayable.prepare(bench.pcap, bench.folder, 1500, "")
    source = ("-r", fresh_flows.unroll(once, bench.folder, once.packets * LAPS // 2).path, "--runmode", "single")
    whole_s, kept_s = workers_s([bench.suricata(file, *source) for file in (whole, kept)])
    saved, promised = 100 * (1 - kept_s / whole_s), found["proposal"]["saves_pct"]
    yield f"promised {promised}%, and plain Suricata saved {saved:.1f}%", abs(saved - promised) <= promised / 4


def cgroup_peak_mb(bench: Bench, *, is_update: bool) -> float:
    """Of Suricata, started in a new memory cgroup and told to reload. An update drops every hundredth rule."""
    rules = [line for file in sorted(bench.rules.glob("*.rules")) for line in file.read_text().splitlines(True)]
    file = bench.folder / "reloaded.rules"
    file.write_text("".join(rules))
    root = Path("/sys/fs/cgroup")
    is_v1 = (root / "memory").is_dir()
    group = (root / "memory" if is_v1 else root) / f"factorbench-benchmark-{os.getpid()}"
    group.mkdir()
    enter = ["ip", "netns", "exec", bench.lab.namespace(SENSOR)]
    command = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs"), *enter]
    # Suricata crashes where --set makes a list that its configuration lacks.
    port = bench.folder / "port.yaml"
    port.write_text("%YAML 1.1\n---\naf-packet: [{interface: cap0, threads: 1, cluster-id: 99}]\n")
    command += bench.suricata(file, "--include", port, "--af-packet=cap0")
    try:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as suricata:
            assert suricata.stdout and any("Engine started" in line for line in suricata.stdout)
            if is_update:
                file.write_text("".join(rule for number, rule in enumerate(rules) if number % 100))
            suricata.send_signal(signal.SIGUSR2)
            assert any("rule reload complete" in line for line in suricata.stdout)
            suricata.terminate()
            suricata.communicate()
        return int((group / ("memory.max_usage_in_bytes" if is_v1 else "memory.peak")).read_text()) / 2**20
    finally:
        group.rmdir()


def reload(bench: Bench) -> Iterator[Check]:
    told = bench.plain_run(1)["reload"]["peak_mb"]
    for what, is_update in (("an update", True), ("the same rules", False)):
        seen = cgroup_peak_mb(bench, is_update=is_update)
        yield f"reload with {what}: {told:.0f} MiB told, {seen:.0f} seen", abs(told - seen) <= 0.15 * seen


def main(rules: Path, pcap: Path, parts: list[str]) -> int:
    name, met = f"benchmark-{os.getpid()}", []
    try:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(up(1, [QUOTA_PCT], name=name), Path(folder), rules.absolute(), pcap.absolute())
            for part, _, seed in (part.partition("=") for part in parts):
                seeds = [int(seed)] if seed else [1, 2, 3]
                checks = {"planted": planted(bench, seeds), "agreement": agreement(bench), "reload": reload(bench)}
                for text, is_met in checks[part]:
                    print(f"{'met   ' if is_met else 'MISSED'}  {text}", flush=True)
                    met.append(is_met)
    finally:
        down(name)
    return 0 if all(met) else 1


if __name__ == "__main__":
    if len(sys.argv) < 3 or not all(re.fullmatch(r"planted(=\d+)?|agreement|reload", part) for part in sys.argv[3:]):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["planted", "agreement", "reload"]))
