"""The programs that can be put under trial."""

from factorbench.registry import Registry
from factorbench.workloads.base import Workload

WORKLOADS = Registry("factorbench.workloads", Workload)
