"""The programs that can offer load."""

from factorbench.traffic.base import NoTraffic
from factorbench.traffic.tcpreplay import Tcpreplay

AnyTraffic = NoTraffic | Tcpreplay
