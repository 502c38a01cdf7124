"""The programs that can offer load."""

from factorbench.registry import Registry
from factorbench.traffic.base import Traffic

TRAFFIC = Registry("factorbench.traffic", Traffic)
