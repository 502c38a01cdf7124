import csv
import subprocess
import sys

import pytest
from report.simulated_runs import CAPTURE, FACTS, flat, helped_by_buffer, losing, rate, simulate

from factorbench.errors import FactorbenchError
from factorbench.report import wording
from factorbench.report.host import write_host
from factorbench.results.files import read_json, write_json
from factorbench.results.store import HostFolder

RATE = {"name": "rate", "traffic": "pps", "levels": [10_000, 100_000]}


def written(folder):
    headline = write_host(folder)
    return headline, " ".join((folder.path / "final.log").read_text().split())


def test_a_confirmed_gain_comes_first_with_its_interval(tmp_path):
    folder = simulate(tmp_path, helped_by_buffer, rates=[rate("baseline", 41000, 42800), rate("winner", 98000, None)])
    headline, log = written(folder)
    verdict = read_json(folder.verdict_file)
    low, high = verdict["gain_interval"]
    assert headline.splitlines() == [
        f"pi: Gain confirmed: at the baseline it loses {verdict['baseline']:.1f}% of packets at 100,000 pps, "
        f"and with the best levels it loses {verdict['score']:.1f}% of packets. "
        f"That is, loss_pct (%) falls from {verdict['baseline']:.1f} to {verdict['score']:.1f}, "
        f"a gain of {verdict['gain']:.1f} (95% interval {wording.interval((low, high))}). "
        "Measured on pi at 100,000 pps, in trials of 1 s.",
        "  Best levels: buffer = 8192 (from 512).",
        "  Loss-free rate: 41,000 to 42,800 pps for the baseline; at least 98,000 pps for the winner.",
        "  Next: apply the best levels, as final.log describes. Set soak to check that the gain lasts.",
    ]
    assert "Not recommended: a change to backlog (stays 1000) or gro (stays false)" in log
    places = [log.index(text) for text in ("Gain confirmed", "Levels tried", "Round 2, confirmation", "How to apply")]
    assert places == sorted(places)
    assert "virtual" not in log
    with (folder.path / "anova.csv").open() as file:
        assert [row["term"] for row in csv.DictReader(file) if row["significant"] == "true"] == ["A"]


def test_a_flat_virtual_device(tmp_path):
    headline, log = written(simulate(tmp_path, flat, min_gain=5, facts=FACTS | {"virtual": "namespace"}))
    assert headline.startswith("pi (virtual): No gain found")
    assert "Best levels" not in log
    assert "/etc/sysctl.d" not in log
    assert "This sensor is virtual (a network namespace)" in log


def test_each_condition_has_its_verdict_and_settings(tmp_path):
    device = losing(lambda levels: 50 if levels["rate"] == 100_000 and levels["buffer"] == 512 else 10)
    folder = simulate(tmp_path, device, factors=[CAPTURE["factors"][0], RATE], replicates=3, min_gain=5)
    headline, log = written(folder)
    assert "under 1 of 2 conditions" in headline
    assert "With rate = 10000: No gain found" in log
    assert "With rate = 100000: Gain confirmed" in log
    assert "-B 512 " in (folder.path / "settings/workload.sh").read_text()
    assert "-B 8192 " in (folder.path / "settings/condition-2/workload.sh").read_text()


def test_a_sweep_prints_its_tables_and_advises_nothing(tmp_path):
    def device(levels, noise):
        return {"max_pps": 64e5 / levels["size"], "pid_cpu_pct_mean": 42, "flows": 7} | (
            {"max_pps_upper": 1.1e5} if levels["size"] == 64 else {}
        )

    factors = [{"name": "size", "traffic": "size", "levels": [64, 1280]}]
    folder = simulate(tmp_path, device, factors=factors, response={"metric": "max_pps", "goal": "maximize"})
    headline, log = written(folder)
    assert "Highest mean: 100,000, with size = 64." in headline
    assert "100,000 ± 0 (2) 5,000 ± 0 (2)" in log
    assert "pid_cpu_pct_mean (%) size=64" in log
    assert "flows size=64" in log
    assert "1,420,455 pps at 64 bytes" in log
    assert "read 'at least', with size = 1280." in log
    assert not (folder.path / "settings").exists()


def test_warnings_name_failures_heat_rounding_and_what_was_left_out(tmp_path):
    def device(levels, noise):
        if levels["buffer"] == 8192 and levels["gro"]:
            return f"killed after {noise.random():.3f} s\x1b[2J\x07"
        return flat(levels, noise) | {"throttled": int(levels["gro"]), "backlog": min(levels["backlog"], 4096)}

    folder = simulate(tmp_path, device, status={"set_aside": None, "notes": ["The sensor rebooted."]})
    write_json(folder.frozen_file, read_json(folder.frozen_file) | {"left_out_controls": {"0": "it has no swap"}})
    _, log = written(folder)
    assert log.count("Failed in trials") == 1
    assert "s. Levels: buffer 8192; backlog 1000, 32768; gro true." in log
    assert "the board slowed itself down" in log
    assert "rounded or clamped backlog: 32768 became 4096." in log
    assert log.count("rounded or clamped") == 1
    assert "The control swap was left out: it has no swap." in log
    assert "The sensor rebooted." in log
    assert log.isprintable()
    assert "swap" not in (folder.path / "settings/vars.yml").read_text()


@pytest.mark.parametrize("trials", [0, 1, 5])
def test_a_sensor_set_aside_says_why_and_how_to_go_on(tmp_path, trials):
    folder = simulate(tmp_path, flat, stop_after=trials, status={"set_aside": "no answer\x1b[31m", "notes": []})
    for text in written(folder):
        assert "Set aside: no answer. The same command resumes it." in text
    assert not (folder.path / "settings").exists()


def test_a_sensor_that_was_never_reached(tmp_path):
    folder = HostFolder(tmp_path)
    write_json(folder.frozen_file, {"identity": "x"})
    write_json(folder.status_file, {"set_aside": "connection refused"})
    assert "set aside before its first trial" in written(folder)[0]


def test_a_device_on_which_every_trial_fails(tmp_path):
    headline, log = written(simulate(tmp_path, losing(lambda levels: "no such interface")))
    assert "Nothing was measured" in headline
    assert "no such interface" in log
    assert "How to apply" not in log


def test_a_damaged_verdict_gets_a_message(tmp_path):
    folder = simulate(tmp_path, flat, stop_after=0)
    write_json(folder.verdict_file, {"best": {}})
    with pytest.raises(FactorbenchError, match="not as factorbench wrote it"):
        write_host(folder)


@pytest.mark.slow
@pytest.mark.parametrize(("module", "library"), [("host", "pandas"), ("final_log", "matplotlib")])
def test_a_run_loads_no_library_that_it_can_do_without(module, library):
    code = f"import sys, factorbench.report.{module}; sys.exit({library!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("metric", "unit"),
    [
        ("loss_pct", "%"),
        ("nic_drops_pct", "%"),
        ("nic_drops", "packets"),
        ("kernel_drops_per_s", "packets/s"),
        ("pid_rss_mb_max", "MiB"),
        ("cpu_us_per_packet", "µs"),
        ("max_pps_per_power_w_mean", ""),
        ("ratio", ""),
    ],
)
def test_units(metric, unit):
    assert wording.unit(metric) == unit


@pytest.mark.parametrize(
    ("ends", "text"),
    [((-0.00459, 4.63), "-0.005 to 4.63"), ((99.12, 99.31), "99.12 to 99.31"), ((0, 0), "0 to 0")],
)
def test_an_interval_keeps_its_signs_and_its_width(ends, text):
    assert wording.interval(ends) == text


def test_an_earlier_releases_headline_gives_the_gain_with_outliers_counted_too(tmp_path):
    folder = simulate(tmp_path, helped_by_buffer, max_trials=60)
    outliers = {"count": 1, "gain": 12.3, "low": 2.0, "high": 22.6}
    write_json(folder.verdict_file, read_json(folder.verdict_file) | {"outliers": outliers})
    assert "With the one outlier counted, it is 12.3 (" in written(folder)[0].splitlines()[0]
