"""The virtual lab: sensors, a generator and a router made of network namespaces, and a QEMU guest."""

from factorbench.lab.layout import DEFAULT_NAME
from factorbench.lab.lifecycle import Lab, down, up

__all__ = ["DEFAULT_NAME", "Lab", "down", "up"]
