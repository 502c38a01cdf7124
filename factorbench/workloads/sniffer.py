"""A Python program that dissects and counts packets with one of three libraries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from factorbench.jobs import Fault, Job, Output, TrialFailed, Upload, json_metrics
from factorbench.workloads.base import Filtered, Site, Tally
from factorbench.workloads.sight import SEEN

_SCRIPT = Path(__file__).with_name("data") / "count_packets.py"
_EITHER_PYTHON = '[ -x "$0" ] && exec "$0" "$@"; exec python3 "$@"'
_PRINT_VERSION = {
    # pyshark has no __version__, and Python 3.6 no importlib.metadata.
    "pyshark": "import glob, os, pyshark.tshark.tshark as t; "
    "from pyshark import __path__ as p; "
    "print(*map(os.path.basename, glob.glob(glob.escape(p[0]) + '-*-info')), 'tshark', t.get_tshark_version())",
    "scapy": "import scapy; print('scapy', scapy.VERSION)",
    "pypcap": "import dpkt, pcap; print('pcap', pcap.__version__, 'dpkt', dpkt.__version__)",
}


class Sniffer(Filtered):
    type: Literal["sniffer"] = "sniffer"
    library: Literal["pyshark", "scapy", "pypcap"] = "scapy"
    """What captures and dissects. `pypcap` dissects with dpkt, and pcap-ct can stand in for it."""

    METRICS = SEEN
    # pyshark's packets pass two dumpcaps, and each holds them back for up to half a second.
    SETTLE_S = 1.5

    def programs(self) -> tuple[str, ...]:
        return (self.library,)

    def version_commands(self, site: Site) -> Mapping[str, tuple[str, ...]]:
        return {self.library: (*_python(site), "-c", _PRINT_VERSION[self.library])}

    def uploads(self) -> tuple[Upload, ...]:
        return (Upload(_SCRIPT, _SCRIPT.name),)

    def job(self, site: Site) -> Job:
        argv = (*_python(site), f"{site.files}/{_SCRIPT.name}", self.library, site.interface, self.filter)
        # tshark spools every packet to a temporary file.
        return Job(argv, env={"TMPDIR": site.scratch}, ready="^sniffing$")

    def tally(self, site: Site) -> Tally:
        return Tally(signal="USR1", processed='"processed": ([0-9]+)', dropped='"kernel_drops": ([0-9]+)')

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        if output.status:
            raise TrialFailed(Fault.WORKLOAD, f"{self.library} ended with status {output.status}: {output.last_words}")
        return json_metrics(output, self.library)


def _python(site: Site) -> tuple[str, ...]:
    """The environment that playbooks/prepare.yml makes, or else the system's Python."""
    return ("sh", "-c", _EITHER_PYTHON, f"{site.state}/venv/bin/python")
