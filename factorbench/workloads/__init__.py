"""The programs that can be put under trial."""

from factorbench.workloads.command import Command
from factorbench.workloads.none import NoWorkload
from factorbench.workloads.tcpdump import Tcpdump

AnyWorkload = NoWorkload | Tcpdump | Command
