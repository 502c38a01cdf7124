"""The programs that can be put under trial."""

from factorbench.workloads.command import Command
from factorbench.workloads.dumpcap import Dumpcap
from factorbench.workloads.none import NoWorkload
from factorbench.workloads.sniffer import Sniffer
from factorbench.workloads.suricata import Suricata
from factorbench.workloads.tcpdump import Tcpdump

AnyWorkload = NoWorkload | Tcpdump | Dumpcap | Suricata | Sniffer | Command
