"""A search that a lost sensor cut short, as the next set-up finds it in search.csv."""

from factorbench.analysis.study import Setup
from factorbench.experiment.parsing import parse
from factorbench.experiment.wiring import Wiring
from factorbench.results.store import HostFolder
from factorbench.run.inner.rate_searches import SearchedRates
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

EXPERIMENT = {
    "experiment": "cut",
    "workload": {"type": "tcpdump"},
    "traffic": {"type": "tcpreplay", "pps": 100, "seconds": 1},
    "response": {"metric": "max_pps", "goal": "maximize"},
    "factors": [{"name": "snaplen", "option": "snaplen", "low": 128, "high": 1500}],
}


def test_its_probes_are_kept_for_it_and_not_credited_to_other_levels(tmp_path):
    experiment, wiring = parse(EXPERIMENT, "vars.yml", tmp_path), Wiring(line_pps_limit=50_000)
    run = SensorRun(Sensor("pi", "", experiment, wiring, "", (), folder=HostFolder(tmp_path)))
    cut, following = (SearchedRates(Setup(n, 1, "screen", 1, "A", {"snaplen": 128 * n}, 1)) for n in (1, 2))
    first = cut.probe(run)
    cut.record(run, {"loss_pct": 60, "offered_pps": first.amount})
    assert cut.probe(run).amount < first.amount
    assert following.probe(run) == first
    run.progress.trials += 1
    assert cut.probe(run).amount < first.amount
    run.sensor.folder.trials_table.append({"trial": 2, "setup": 1})
    assert cut.probe(run) == first
