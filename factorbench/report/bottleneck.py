"""The likely bottleneck, from the metrics of the trials at one set of levels: a reading, with its evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from factorbench.report.wording import number

_SATURATED_PCT = 90
_SOFTIRQ_PCT = 70
_IOWAIT_PCT_OF_A_CORE = 30
_SCARCE_MEMORY_PCT = 5
# Where a Raspberry Pi's firmware starts to lower the clock.
_HOT_C = 80
_OFF_RATE_PCT = 2
_NOTABLE_LOSS_PCT = 0.1


@dataclass(frozen=True)
class Suspect:
    name: str
    evidence: str


def suspects(means: Mapping[str, float], cores: int, *, shares_machine: bool) -> list[Suspect]:
    """The likeliest first, and always one. `shares_machine` sets aside the load of a host that does other work."""
    found = [
        *slow_disk(means),
        *(() if shares_machine else _device(means, cores)),
        *_workload(means),
        *_packets(means),
        *_generator(means),
    ]
    if found:
        return found
    figures = {"loss_pct": "loss was {}%", "pid_cpu_pct_mean": "the workload used {}% of a core"}
    seen = " and ".join(text.format(number(means[name])) for name, text in figures.items() if name in means)
    return [Suspect("None seen", f"nothing that is sampled was near its limit{'; ' * bool(seen)}{seen}")]


def slow_disk(means: Mapping[str, float]) -> Iterator[Suspect]:
    if _is_disk_too_slow(means):
        taken, wanted = number(means["disk_mb_per_s"]), number(means["written_mb_per_s"])
        yield Suspect("Disk", f"it takes {taken} MB/s, and the workload wrote {wanted} MB/s")


def _is_disk_too_slow(means: Mapping[str, float]) -> bool:
    """Whether it explains the sustained loss. A mean of `disk_loss_pct` may come from one slow trial among many."""
    if "disk_loss_pct" not in means:
        return False
    lost = means.get("sustained_loss_pct", means["disk_loss_pct"])
    return 0.8 * lost <= means["disk_loss_pct"] <= 2 * lost


def _device(means: Mapping[str, float], cores: int) -> Iterator[Suspect]:
    if means.get("undervoltage"):
        yield Suspect("Power supply", f"the voltage fell too low in {100 * means['undervoltage']:.0f}% of trials")
    heat = f"the CPU reached {number(means['temp_c_max'])} \N{DEGREE SIGN}C" if "temp_c_max" in means else ""
    if means.get("throttled", 0) > means.get("undervoltage", 0):
        slowed = f"the board slowed itself down in {100 * means['throttled']:.0f}% of trials"
        yield Suspect("Heat", f"{slowed}{', and ' * bool(heat)}{heat}")
    elif means.get("temp_c_max", 0) >= _HOT_C:
        yield Suspect("Heat", heat)
    if (free := means.get("mem_available_pct_min", 100)) < _SCARCE_MEMORY_PCT:
        yield Suspect("Memory", f"available memory fell to {number(free)}% of RAM")
    waiting = means.get("iowait_pct_mean", 0) * cores
    if waiting >= _IOWAIT_PCT_OF_A_CORE and not _is_disk_too_slow(means):
        yield Suspect("Disk", f"waiting for the disk took {number(waiting)}% of a core")
    load, softirq = means.get("sys_cpu_pct_mean", 0), means.get("busiest_core_softirq_pct_mean", 0)
    if softirq >= _SOFTIRQ_PCT:
        evidence = f"the busiest core spent {number(softirq)}% of its time in soft interrupts"
        yield Suspect("One core in softirq", f"{evidence}, with the whole device {number(load)}% busy")
    if load >= _SATURATED_PCT:
        yield Suspect("All cores", f"the device was {number(load)}% busy")


def _workload(means: Mapping[str, float]) -> Iterator[Suspect]:
    if abs((load := means.get("pid_cpu_pct_mean", 0)) - 100) <= 100 - _SATURATED_PCT:
        yield Suspect("The workload's one core", f"it used {number(load)}% of a core, as one busy thread would")


def _packets(means: Mapping[str, float]) -> Iterator[Suspect]:
    if not means.get("sent"):
        return
    cpu = f", while it used {number(means['pid_cpu_pct_mean'])}% of a core" if "pid_cpu_pct_mean" in means else ""
    places = {
        "kernel_drops": ("The workload's pace", "were dropped at its full buffer" + cpu),
        "nic_drops": ("The interface", "were dropped by the NIC or its driver"),
        "unaccounted": ("A backlog, or the link", "were left in a buffer or lost on the way"),
    }
    metric = max(places, key=lambda name: means.get(name, 0))
    if (share := 100 * means.get(metric, 0) / means["sent"]) >= _NOTABLE_LOSS_PCT:
        yield Suspect(places[metric][0], f"{number(share)}% of packets {places[metric][1]}")


def _generator(means: Mapping[str, float]) -> Iterator[Suspect]:
    if (short := -means.get("rate_error_pct", 0)) >= _OFF_RATE_PCT:
        yield Suspect("The generator", f"it sent {number(short)}% under the rate asked for")
