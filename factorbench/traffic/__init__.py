"""The programs that can offer load."""

from factorbench.traffic.base import NoTraffic
from factorbench.traffic.iperf3 import Iperf3
from factorbench.traffic.pktgen import Pktgen
from factorbench.traffic.tcpreplay import Tcpreplay

AnyTraffic = NoTraffic | Tcpreplay | Pktgen | Iperf3
