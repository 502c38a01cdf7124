"""`apply`, `verify --applied` and the undo for a `workload.service`."""

import re
import subprocess

import pytest
from playbook import PROGRAMS, on
from service.test_measuring import EXPERIMENT

ADVISED = EXPERIMENT["workload"] | {"threads": 2, "ring_size": 5000, "ready_timeout": 120}


def factorbench(service, command, *options, status=0):
    inventories = (word for inventory in service.project.inventories for word in ("-i", inventory))
    words = [PROGRAMS / "factorbench", command, service.project.host("sensor1").path, *inventories, *options]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode, "Traceback" in done.stdout) == (status, False), done.stdout
    return done.stdout


def rings(service):
    """In thousands of packets, for each capture thread."""
    return [int(count) // 1000 for count in re.findall(r"frm_nr:(\d+)", on(service.lab, "sensor1", "ss -0e"))]


def test_the_running_unit_gets_the_advice_or_stays_as_it_was(service):
    file = service.folder / "suricata.yaml"
    found = file.read_text()
    service.project.run(EXPERIMENT | {"workload": ADVISED})
    assert "patches the configuration of suricata.service" in service.project.host("sensor1").log
    assert "+    threads: 2" in factorbench(service, "apply", "--check")

    # Since the run, the owner has made a mistake that shows only at the next start.
    file.write_text(broken := found + "flow: {memcap: plenty}\n")
    calls = service.calls
    assert "suricata -T refuses" in factorbench(service, "apply", status=2)
    assert (file.read_text(), service.calls) == (broken, calls)

    # An included file overrides the patch, which only the process shows.
    file.write_text(found)
    included = (outputs := service.folder / "outputs.yaml").read_text()
    outputs.write_text(included + "af-packet.0.threads: 1\n")
    assert "has 1 capture threads on cap0, not 2" in factorbench(service, "apply", status=2)
    assert (file.read_text(), service.is_active) == (found, True)
    outputs.write_text(included)

    assert "was restarted, and runs with the advice" in factorbench(service, "apply")
    assert rings(service) == [5, 5]
    file.write_text(file.read_text() + "# Mine.\n")
    calls = service.calls
    assert "suricata.service restarted" in factorbench(service, "apply", "--undo")
    assert (file.read_text(), service.calls) == (found + "# Mine.\n", [*calls, "stop", "start"])
    assert not list(service.folder.glob("*suricata.yaml.*"))


@pytest.mark.long
def test_verify_checks_the_running_unit(service):
    service.project.run(EXPERIMENT | {"workload": ADVISED, "replicates": 2})
    said = factorbench(service, "verify", "--applied", status=1)
    assert "suricata.yaml lacks the advice" in said and "capture threads on cap0, not 2" in said
    factorbench(service, "apply")
    assert "suricata.service runs with them" in factorbench(service, "verify", "--applied", "--tolerance", "100")
