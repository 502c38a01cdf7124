"""The load at which the answer of a search is soaked."""

import pytest

from factorbench.analysis.study import Setup, Trial
from factorbench.experiment.parsing import parse
from factorbench.experiment.wiring import Wiring
from factorbench.results.files import read_json
from factorbench.results.store import HostFolder
from factorbench.run.inner import soak
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

EXPERIMENT = {
    "experiment": "searched",
    "workload": {"type": "tcpdump"},
    "traffic": {"type": "tcpreplay", "seconds": 1},
    "response": {"metric": "max_pps", "goal": "maximize"},
    "soak": 60,
}


def planned(folder, rates):
    experiment = parse(EXPERIMENT, "vars.yml", folder)
    run = SensorRun(Sensor("pi", "", experiment, Wiring(line_pps_limit=50_000), "", (), folder=HostFolder(folder)))
    trials = [
        Trial(n, 1, n, "N", {}, pps, {"max_pps": pps, "safe_pps": 0.8 * pps}) for n, pps in enumerate((900, 1100))
    ]
    return soak.planned(run, Setup(0, 0, "confirm", 1, "N", {}, 1), {"score": 1000, "rates": rates}, trials)


@pytest.mark.parametrize(
    ("rates", "pps"), [([{"of": "winner", "safe_pps": 700}], 700), ([], 720)], ids=["search", "sweep"]
)
def test_it_is_the_safe_rate_and_not_the_mean(tmp_path, rates, pps):
    assert planned(tmp_path, rates).pps == pps


def test_with_no_safe_rate_there_is_no_soak(tmp_path):
    assert planned(tmp_path, [{"of": "winner", "safe_pps": None}]) is None
    sustained = read_json(tmp_path / "verdict.json")["sustained"]
    assert sustained["held"] is None and "no safe_pps" in sustained["reason"]
