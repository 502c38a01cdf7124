"""The agent's kinds of setting and its jobs, on this machine's bash with files and stand-ins of the test's own."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorbench.device import watchdog
from factorbench.device.agent import Lease, Request, ask, ask_each
from factorbench.jobs import Job, Output, TrialFailed
from factorbench.settings import Setting


def shell(command, stdin, *, as_root, seconds):
    done = subprocess.run(command, shell=True, input=stdin, capture_output=True, timeout=seconds, check=False)
    return Output(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


class Device:
    def __init__(self, folder):
        self.folder = folder
        self.lease = Lease("device", str(folder / "state/sensor"), "1 test", False, "lo")
        self.ask(Request().add("claim", self.lease.folder, self.lease.owner, 60, ""))

    def request(self):
        return Request(self.lease)

    def ask(self, request):
        return ask(shell, self.lease, request, 60)

    def leave(self):
        return self.ask(Request().add("leave", self.lease.folder, self.lease.owner, 60))

    def install(self, name, script):
        (self.folder / name).write_text(script)
        (self.folder / name).chmod(0o755)


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    device = Device(tmp_path)
    yield device
    if Path(device.lease.folder, "owner").exists():
        device.leave()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text("'\"\\$(){}`\n\r\t &*-"))
def test_any_text_comes_back_as_it_went(text):
    assert ask_each(shell, [Request().add("put", "text", text)], as_root=False, seconds=30)[0]["text"] == text


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.binary() | st.sampled_from([b"\1", b"\x7f", b"\\", b'"', b"\xe2", b" \r\n", b"x" * 8191])))
def test_any_file_comes_back_as_text(tmp_path_factory, parts):
    file = tmp_path_factory.mktemp("file") / "output"
    file.write_bytes(b"".join(parts))
    (reply,) = ask_each(shell, [Request().add("put_file", "text", file)], as_root=False, seconds=30)
    assert reply["text"] == file.read_bytes().decode(errors="replace")


def test_the_first_value_stays_the_original_through_later_changes(device):
    file = device.folder / "a b$(c)"
    file.write_bytes(b"one\ntwo\n\n")
    for value in ("x", "y"):
        device.ask(device.request().apply([Setting("file", str(file), value)]))
        assert file.read_text() == f"{value}\n"
    assert "unrestored" not in device.leave()
    assert file.read_bytes() == b"one\ntwo\n\n"


def test_two_leases_of_one_device_agree_on_the_original(device):
    file = device.folder / "shared"
    file.write_text("original\n")
    other = Lease("device", str(device.folder / "state/port-a"), "1 test", False, "")
    device.ask(Request().add("claim", other.folder, other.owner, 60, ""))
    device.ask(device.request().apply([Setting("file", str(file), "first")]))
    device.ask(Request(other).apply([Setting("file", str(file), "second")]))
    device.leave()
    device.ask(Request().add("leave", other.folder, other.owner, 60))
    assert file.read_text() == "original\n"


@pytest.mark.skipif(os.geteuid() == 0 and Path("/run/systemd/system").exists(), reason="it would install a unit")
@pytest.mark.parametrize(("asked", "held"), [(False, "original\n"), (True, "changed\n")])
def test_a_boot_puts_back_at_once_unless_the_run_asked_for_it(device, asked, held):
    file, table, lease = device.folder / "setting", device.folder / "table", Path(device.lease.folder)
    file.write_text("original\n")
    table.write_text("0 3 * * * backup\n")
    device.install("crontab", f'#!/bin/sh\nif [ "$1" = -l ]; then cat {table}; else cat >{table}; fi\n')
    watchdog.arm(shell, device.lease, [], 600, 60)
    request = device.request().add("eval", "in_namespace() { false; }").add("allow_reboot" if asked else ":")
    device.ask(request.apply([Setting("file", str(file), "changed")]))
    os.kill(int((lease / "watchdog").read_text().split()[0]), signal.SIGKILL)
    (lease / "boot").write_text("an earlier boot\n")
    subprocess.run(table.read_text().partition("@reboot ")[2], shell=True, stdout=subprocess.DEVNULL, check=True)
    assert file.read_text() == held
    device.leave()
    assert (file.read_text(), table.read_text()) == ("original\n", "0 3 * * * backup\n")
    assert not lease.exists()


def test_the_agent_itself_refuses_to_reboot_the_control_host(device):
    device.install("reboot", "#!/bin/sh\n")
    own_boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    with pytest.raises(TrialFailed, match="refuses to reboot"):
        device.ask(device.request().add("reboot_soon", own_boot_id))


@pytest.mark.parametrize("lists_children", ["true", "false"])
def test_a_busy_grandchild_counts_as_backlog_whether_or_not_the_kernel_lists_children(device, lists_children):
    job = Job(("sh", "-c", "sh -c 'timeout --foreground 20 sh -c \"echo up; while :; do :; done\"; :'; :"))
    request = device.request().add("eval", f"kernel_lists_children() {{ {lists_children}; }}")
    request.start("workload", job, 30).add("await_ready", "workload", 10, "up")
    # No rate counts as traffic, and the watch gives up after half a second.
    request.add("start_drain_watch", 30, 10**9, 10, 50).add("await_drain", 20)
    assert int(device.ask(request)["drain_cs"]) >= 40


def test_a_job_is_ended_at_its_deadline(device):
    job = Job(("sleep", "30"))
    reply = device.ask(device.request().start("job", job, 0.2).await_job("job", 20).report("job", job))
    assert reply.output("job").status == 128 + 15
    assert "job.expired" in reply


@pytest.mark.parametrize(("temperatures", "still_hot"), [("71.5 49.9", False), ("71.5 70 70 70 70", True)])
def test_cooling_down_waits_within_its_limit(device, temperatures, still_hot):
    readings = device.folder / "readings"
    readings.write_text(temperatures.replace(" ", "\n") + "\n")
    sampler = f'echo "{{\\"temp_c\\": $(head -1 {readings})}}"; sed -i 1d {readings}'
    Path(device.lease.files, "gather_stats.bash").write_text(sampler)
    reply = device.ask(device.request().add("cool_down", 50_000, 2 if still_hot else 30))
    assert ("still_hot" in reply) == still_hot
    assert readings.read_text().count("\n") <= temperatures.count(" ") - 1


def test_a_job_that_a_reboot_took_along_is_not_waited_for(device):
    reply = device.ask(device.request().await_job("workload", 600).add("report_job", "workload"))
    assert reply.output("workload").status == -1
