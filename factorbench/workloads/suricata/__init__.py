"""Suricata 6, 7 or 8 as an intrusion detection system on af-packet."""

from factorbench.workloads.suricata.workload import Suricata

__all__ = ["Suricata"]
