"""CPU quotas, on cgroup v1 and v2."""

import logging
from dataclasses import dataclass
from pathlib import Path

from factorbench.errors import FactorbenchError

PERIOD_US = 20_000
MIN_QUOTA_PCT = 1
MAX_QUOTA_PCT = 10_000
_SHORTEST_QUOTA_US = 1_000  # The kernel refuses less (sched-bwc.rst), so quotas under 5% get a longer period.

_log = logging.getLogger(__name__)


def bandwidth(pct: float) -> tuple[int, int]:
    """The quota and the period, in microseconds, that allow `pct` percent of one core."""
    if not MIN_QUOTA_PCT <= pct <= MAX_QUOTA_PCT:
        raise FactorbenchError(
            f"lab: a quota of {pct:g}% is out of range. Give {MIN_QUOTA_PCT} to {MAX_QUOTA_PCT}; 100 is one core."
        )
    quota = max(_SHORTEST_QUOTA_US, round(PERIOD_US * pct / 100))
    return quota, max(PERIOD_US, round(_SHORTEST_QUOTA_US * 100 / pct))


@dataclass(frozen=True)
class Hierarchy:
    """The mounted cgroup tree that has the cpu controller."""

    root: Path
    version: int

    def create(self, name: str) -> None:
        if self.version == 2:
            switch = self.root / "cgroup.subtree_control"
            # A controller is handed down from the root only, so no cgroup can have a quota without this.
            if "cpu" not in switch.read_text().split():
                switch.write_text("+cpu")
                _log.warning("lab up: turned on the cpu controller in %s, as quotas need it. It stays on.", switch)
        (self.root / name).mkdir()

    def set_quota(self, name: str, pct: float) -> None:
        quota, period = bandwidth(pct)
        if self.version == 2:
            files = {"cpu.max": f"{quota} {period}"}
        else:
            files = {"cpu.cfs_period_us": str(period), "cpu.cfs_quota_us": str(quota)}
        for file, value in files.items():
            path = self.root / name / file
            # Writing refills the quota, which would disturb a trial that is under way.
            if path.read_text().strip() != value:
                path.write_text(value)

    def groups(self, prefix: str) -> list[Path]:
        """The cgroups whose names start with `prefix` and all below them, children first."""
        tops = self.root.glob(f"{prefix}*")
        return sorted((procs.parent for top in tops for procs in top.rglob("cgroup.procs")), reverse=True)


def find_hierarchy(mounts: Path = Path("/proc/self/mounts")) -> Hierarchy | None:
    for line in mounts.read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if kind == "cgroup" and "cpu" in options.split(","):
            return Hierarchy(Path(folder), 1)
        if kind == "cgroup2" and "cpu" in Path(folder, "cgroup.controllers").read_text().split():
            return Hierarchy(Path(folder), 2)
    return None


def require_hierarchy() -> Hierarchy:
    hierarchy = find_hierarchy()
    if hierarchy is None:
        raise FactorbenchError(
            "lab: no mounted cgroup has the cpu controller, so sensors cannot get a CPU quota. "
            "In a container, start it with --privileged --cgroupns=host."
        )
    return hierarchy
