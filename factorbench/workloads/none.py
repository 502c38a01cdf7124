"""No application: the trial measures the interface and the kernel alone."""

from typing import Literal

from factorbench.workloads.base import Site, Workload


class NoWorkload(Workload):
    type: Literal["none"] = "none"

    CAPTURES = False

    def job(self, site: Site) -> None:
        return None
