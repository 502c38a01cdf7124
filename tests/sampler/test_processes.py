import os
import resource
import shutil
import subprocess
import sys

import pytest

PRELUDE = """
import os, signal, sys, threading, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
def child(work):
    if not (pid := os.fork()):
        work()
        os._exit(0)
    return pid
print(flush=True)
input()
"""
LOADS = {  # Each uses 0.4 s of CPU.
    "threads": "for _ in range(2): threading.Thread(target=burn, args=[0.2]).start()",
    "short children": "for _ in range(20): os.waitpid(child(lambda: burn(0.02)), 0)",
    "grandchildren": "for _ in range(2): os.waitpid(child(lambda: os.waitpid(child(lambda: burn(0.2)), 0)), 0)",
}


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def workload(code):
    process = subprocess.Popen([sys.executable, "-Sc", PRELUDE + code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("interval", [0.05, 60])
@pytest.mark.parametrize("load", LOADS)
def test_cpu_time_agrees_with_the_kernels_account(start, load, interval):
    before = children_cpu()
    process = workload(LOADS[load])
    sampler = start("--pid", process.pid, "--interval", interval)
    process.communicate(b"\n")
    used = children_cpu() - before
    assert used > 0.4
    # The account also holds Python's start, which came before the baseline.
    assert used - 0.08 <= sum(row["pid_cpu_s"] or 0 for row in sampler.finish()) <= used + 0.02


def test_cells_go_empty_when_the_process_ends(start):
    process = workload("")
    sampler = start("--pid", process.pid, "--interval", 0.05)
    sampler.await_row()
    process.communicate(b"\n")
    while sampler.text.splitlines()[-1].split(",")[7:11] != [""] * 4:
        sampler.await_row()
    sampler.await_row()
    first, *_, last = sampler.finish()
    assert 1 < first["pid_rss_mb"] < 50
    assert [name for name in last if name.startswith("pid_") and last[name] is not None] == []
    assert last["mem_available_mb"] > 0


def stat(pid, parent, own=0, reaped=0, pages=256, state="S", started=1, name="a) (b\nc"):
    fields = [state, parent, *[0] * 9, own, 0, reaped, 0, 20, 0, 1, 0, started, 0, pages, 0]
    return {f"proc/{pid}/stat": f"{pid} ({name}) {' '.join(map(str, fields))}"}


@pytest.mark.parametrize(("before", "after"), [("900 0 3", "950 0 4"), ("0 0 0", "0 0 0")])
def test_a_child_of_any_thread_is_found_at_once_where_the_kernel_lists_none(device, before, after):
    runs = "proc/500/task/507/schedstat"
    device.write(stat(500, 1) | {"proc/loadavg": "0 0 0 1/1 507", runs: before})
    sampler = device.start("--root", device.root, "--pid", 500, "--interval", 0.2)
    for _ in range(3):
        sampler.await_row()
    device.write(stat(508, 500, own=9) | {runs: after, "proc/loadavg": "0 0 0 1/1 508"})
    for _ in range(3):
        sampler.await_row()
    *rows, _ = sampler.finish()
    assert sum(row["pid_cpu_s"] for row in rows) == 0.09
    assert rows[-1]["pid_rss_mb"] == 2 * rows[0]["pid_rss_mb"]


def test_a_kernel_that_does_not_list_children(device):
    device.write(stat(500, 1, own=70) | stat(600, 1) | {"proc/meminfo": "MemTotal: 102400 kB"})
    # Ids have wrapped: the grandchild's is the lowest.
    row = device.row(
        stat(500, 1, own=71) | stat(400, 500, own=2) | stat(300, 400, own=4) | stat(600, 1, own=8), "--pid=500"
    )
    megabytes = 3 * 256 * os.sysconf("SC_PAGE_SIZE") / 2**20
    assert (row["pid_cpu_s"], row["pid_rss_mb"], row["pid_mem_pct"]) == (0.07, megabytes, megabytes)
    assert row["pid_cpu_pct"] == pytest.approx(7 / row["interval_s"], abs=0.002)


@pytest.mark.parametrize(
    ("after", "gone", "seconds"),
    [
        (stat(500, 1, own=1, reaped=53), 501, 0.04),
        (stat(500, 1, own=1), 501, 0.01),
        (stat(501, 1, own=55), 500, 0.05),
        (stat(501, 1, own=999, started=2), None, 0),
        (stat(500, 1, own=6, state="Z") | stat(501, 500, own=50, state="Z"), None, 0.06),
    ],
    ids=["waited for", "never waited for", "orphan", "id reused", "zombies"],
)
def test_a_process_leaves_the_tree(device, after, gone, seconds):
    device.write(stat(500, 1) | stat(501, 500, own=50))
    sampler = device.start("--root", device.root, "--pid", 500, "--interval", 60)
    device.write(after)
    if gone:
        shutil.rmtree(device.root / f"proc/{gone}")
    assert [row["pid_cpu_s"] for row in sampler.finish()] == [seconds]
