import ast
import subprocess
import sys

import pytest

from factorbench.jobs import TrialFailed
from factorbench.workloads.base import Site
from factorbench.workloads.sniffer import Sniffer

LIBRARIES = ("pyshark", "scapy", "pypcap")


@pytest.fixture(scope="module")
def prepared(bench):
    """The environment that prepare.yml makes, with pcap-ct, which needs no compiler."""
    venv = bench.state / "venv"
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", venv], check=True)
    install = ("install", "--quiet", "--no-compile", "pyshark==0.6", "pcap-ct==1.3.0b3")
    subprocess.run([sys.executable, "-m", "pip", "--python", venv / "bin/python", *install], check=True)
    return bench


@pytest.mark.parametrize("library", LIBRARIES)
def test_it_counts_what_arrives_and_not_what_the_sensor_sends(prepared, library):
    workload = Sniffer(library=library)
    output = prepared.run(workload, packets=40, pps=200, before=prepared.send_from_sensor)
    assert workload.metrics(output, {}) == {"processed": 40} | ({} if library == "pyshark" else {"kernel_drops": 0})
    said = subprocess.check_output(workload.version_commands(prepared.site())[library], text=True)
    assert any(character.isdigit() for character in said)


@pytest.mark.parametrize("library", ["scapy", "pypcap"])
def test_drops_are_counted(prepared, library):
    workload = Sniffer(library=library)
    metrics = workload.metrics(prepared.run(workload, packets=10_000, pps=50_000, throttled=True), {})
    assert metrics["kernel_drops"] > 0
    assert metrics["processed"] + metrics["kernel_drops"] <= 10_000


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_bad_filter_fails_the_trial(prepared, library):
    workload = Sniffer(library=library, filter="port port")
    with pytest.raises(TrialFailed, match=r"filter|syntax"):
        workload.metrics(prepared.run(workload), {})


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_version_command_fails_where_the_library_is_missing(tmp_path, library):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    command = Sniffer(library=library).version_commands(Site("eth0", str(tmp_path), "/f", "/t", {}))[library]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode
    assert "No module named" in result.stderr


def test_the_script_has_no_syntax_that_python_3_6_lacks():
    [script] = Sniffer().uploads()
    assert ast.parse(script.source.read_text(), feature_version=(3, 6)).body
