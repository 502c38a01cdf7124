"""Does the advice hold for Debian's stock Suricata, on real rules and real traffic? In a lab of its own.

Run it as root on a quiet machine, with RULES naming a folder of rule files and PCAP a capture. Name parts to run only
those. Each takes about ten minutes with a few thousand rules.

    patch   from `suggest` to the patch. Then stock and patched Suricata run in turn, with no help from factorbench.
    blind   five ways to see less, beside a harmless factor.
    hours   the time that `plan` gives for the suggested experiment, and the time that it takes. Where BESIDE names
            another checkout with its .venv, also the time of each one's `suggest`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import dpkt
import yaml
from lab_runs import SENSOR, Check, main, run

from factorbench.lab import Lab
from factorbench.results.files import read_json
from factorbench.results.store import runs_of

QUOTA_PCT = 8
PROGRAM = Path(sys.executable).with_name("factorbench")
STOCK = Path("/etc/suricata/suricata.yaml")
PAIRS, SECONDS = 4, 10
SEGMENT_BYTES = 1448
HTTP = "set.app-layer.protocols.http.libhtp.default-config"
BLIND = {
    "depth": ("set.stream.reassembly.depth", "4kb"),
    "body": (f"{HTTP}.response-body-limit", "1kb"),
    "parser": ("set.app-layer.protocols.smb.enabled", "no"),
    "bypass": ("set.stream.bypass", "yes"),
    "memcap": ("set.stream.reassembly.memcap", "300kb"),
}


def _inputs() -> dict[str, Any]:
    workload = {"type": "suricata", "config": str(STOCK), "rules": os.environ["RULES"]}
    return {"workload": workload, "traffic": {"type": "tcpreplay", "pcap": os.environ["PCAP"]}}


def _command(lab: Lab, folder: Path, *words: str, program: Path = PROGRAM) -> list[str]:
    return [str(program), *words, "-i", str(lab.inventory), "--results-dir", str(folder / "results")]


def _seconds(command: list[str]) -> float:
    began = time.monotonic()
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
    return time.monotonic() - began


def _suggest(lab: Lab, experiment: Path, program: Path = PROGRAM) -> list[str]:
    words = ["suggest", "--workload", "suricata", "-o", str(experiment), "-e", json.dumps(_inputs())]
    return _command(lab, experiment.parent, *words, program=program)


def hours(lab: Lab, folder: Path) -> Iterator[Check]:
    experiment = Path(tempfile.mkdtemp(dir=folder), "suggested.yml")
    if beside := os.environ.get("BESIDE"):
        other = Path(tempfile.mkdtemp(dir=folder), "suggested.yml")
        other_s = _seconds(_suggest(lab, other, Path(beside, ".venv/bin/factorbench")))
    suggest_s = _seconds(_suggest(lab, experiment))
    if beside:
        yield f"suggest took {suggest_s:.0f} s, and that of {beside} {other_s:.0f} s", suggest_s < other_s / 3
    plan = subprocess.check_output(_command(lab, experiment.parent, "plan", str(experiment)), text=True)
    print(plan, file=sys.stderr)
    planned_s = 3600 * float(re.findall(r"Estimated time: ([\d.]+) hours", plan)[0])
    run_s = _seconds(_command(lab, experiment.parent, "run", str(experiment)))
    yield f"plan said {planned_s:.0f} s, and the run took {run_s:.0f} s", abs(planned_s - run_s) <= run_s / 4


def patch(lab: Lab, folder: Path) -> Iterator[Check]:
    experiment = folder / "suggested.yml"
    _seconds(_suggest(lab, experiment))
    _seconds(_command(lab, folder, "run", str(experiment)))
    suggested = yaml.safe_load(experiment.read_text())
    host = runs_of(folder / "results" / suggested["experiment"])[0].host(SENSOR)
    verdict = read_json(host.verdict_file)

    configs = {"stock": STOCK, "patched": Path(shutil.copy(STOCK, folder / "patched.yaml"))}
    for diff in (host.path / "settings").glob("*.diff"):
        subprocess.run(["patch", "--quiet", str(configs["patched"]), str(diff)], check=True)
    rules = folder / "all.rules"
    rules.write_bytes(b"\n".join(file.read_bytes() for file in sorted(Path(os.environ["RULES"]).glob("*.rules"))))
    capture = _in_frames_that_fit(Path(os.environ["PCAP"]), folder / "fitted.pcap")
    losses: dict[str, list[float]] = {name: [] for name in configs}
    for pair in range(PAIRS):
        for name in sorted(configs, reverse=bool(pair % 2)):
            losses[name].append(_loss_pct(lab, configs[name], rules, capture, suggested["traffic"]["pps"], folder))
    stock, patched = (fmean(losses[name]) for name in configs)
    spread = {name: f"{min(values):.1f} to {max(values):.1f}" for name, values in losses.items()}

    yield (
        f"at {suggested['traffic']['pps']:,} pps the verdict's baseline loses {verdict['baseline']:.1f}%, "
        f"and stock Suricata {stock:.1f}% ({spread['stock']})",
        abs(verdict["baseline"] - stock) <= 10,
    )
    promised = verdict["gain"] if verdict["gain_confirmed"] else 0
    yield (
        f"{verdict['outcome']} with {verdict['best']}, of {promised:.1f} points; "
        f"patched Suricata loses {patched:.1f}% ({spread['patched']}), {stock - patched:.1f} fewer",
        stock - patched >= promised / 2 if promised else configs["patched"].read_bytes() == STOCK.read_bytes(),
    )
    before, after = (_offline_alerts(config, rules, folder) for config in configs.values())
    yield f"offline, {(before & after).total()} of stock Suricata's {before.total()} alerts remain", before <= after


def _in_frames_that_fit(source: Path, target: Path) -> Path:
    """A host with offloads on captures TCP segments that no link could carry."""
    with source.open("rb") as read, target.open("wb") as written:
        writer = dpkt.pcap.Writer(written, snaplen=65535)
        for moment, data in dpkt.pcap.Reader(read):
            frame = dpkt.ethernet.Ethernet(data) if len(data) > 1514 else None
            if frame is None or not isinstance(segment := getattr(frame.data, "data", None), dpkt.tcp.TCP):
                writer.writepkt(data, moment)
                continue
            payload, first = segment.data, segment.seq
            for start in range(0, len(payload), SEGMENT_BYTES):
                segment.data, segment.seq = payload[start : start + SEGMENT_BYTES], (first + start) % 2**32
                segment.sum = frame.data.sum = 0
                writer.writepkt(bytes(frame), moment)
    return target


def _suricata(config: Path, rules: Path, logs: Path) -> list[str]:
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    return ["suricata", "-c", str(config), "-S", str(rules), "-l", str(logs), "--set", "unix-command.enabled=no"]


def _loss_pct(lab: Lab, config: Path, rules: Path, capture: Path, pps: float, folder: Path) -> float:
    """By Suricata's own count of drops. tcpreplay gives each pass other addresses, so that its flows are new."""
    command = ["ip", "netns", "exec", lab.namespace(SENSOR), *_suricata(config, rules, folder / "logs")]
    replay = ["tcpreplay", "-i", f"to-{SENSOR}", "--timer=nano", f"--pps={pps}", "--loop=0", "--unique-ip"]
    replay += [f"--duration={SECONDS}", "--preload-pcap", str(capture)]
    with subprocess.Popen([*command, "--af-packet=cap0"], stdout=subprocess.PIPE, text=True) as suricata:
        try:
            assert suricata.stdout and any("Engine started" in line for line in suricata.stdout)
            (lab.cgroup(SENSOR) / "cgroup.procs").write_text(str(suricata.pid))
            subprocess.run(["ip", "netns", "exec", lab.namespace("generator"), *replay], capture_output=True)
            time.sleep(1)
            (lab.cgroup(SENSOR).parent / "cgroup.procs").write_text(str(suricata.pid))
        finally:
            suricata.terminate()
        counts = re.search(r"packets: (\d+), drops: (\d+)", suricata.stdout.read())
    assert counts
    return 100 * int(counts[2]) / int(counts[1])


def _offline_alerts(config: Path, rules: Path, folder: Path) -> Counter[str]:
    command = [*_suricata(config, rules, folder / "logs"), "-r", os.environ["PCAP"], "--runmode", "single"]
    subprocess.run(command, capture_output=True, check=True)
    return Counter(re.findall(r"\[\*\*\] \[(\d+:\d+):", (folder / "logs/fast.log").read_text()))


def blind(lab: Lab, folder: Path) -> Iterator[Check]:
    """The sensor starts from a slow pattern matcher, and leaves a TLS session alone once it is encrypted."""
    inputs = _inputs()
    inputs["workload"]["set"] = {"mpm-algo": "ac-bs", "app-layer.protocols.tls.encryption-handling": "bypass"}
    inputs["traffic"] |= {"overload": 1.5, "seconds": 2}
    factors = [{"name": name, "option": option, "high": level} for name, (option, level) in BLIND.items()]
    factors.append({"name": "matcher", "option": "set.mpm-algo", "high": "ac-ks"})
    response = {"metric": "sustained_loss_pct", "goal": "minimize"}
    host = run(lab, folder, "blind", **inputs, factors=factors, response=response, replicates=None, max_trials=48)
    verdict = read_json(host.verdict_file)
    changed = {name: level for name, level in verdict["best"].items() if level != verdict["baseline_levels"][name]}
    yield (
        f"{verdict['outcome']} with {changed}, from {verdict['baseline']:.1f} to {verdict['score']:.1f}%",
        changed == {"matcher": "ac-ks"},
    )
    for name in BLIND:
        named = [entry for entry in verdict["sees_less"] if name in entry["levels"]]
        told = "; ".join(f"{entry['levels']} sees {entry['seen_pct']}%, less {entry['missed'][:1]}" for entry in named)
        yield f"{name}: {told or 'not named'}", bool(named)


if __name__ == "__main__":
    if not {"RULES", "PCAP"} <= os.environ.keys():
        sys.exit(__doc__)
    sys.exit(main({"patch": patch, "blind": blind, "hours": hours}, QUOTA_PCT, str(__doc__)))
