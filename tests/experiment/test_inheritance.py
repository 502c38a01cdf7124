import pytest
import yaml

from factorbench.errors import FactorbenchError
from factorbench.results.files import write_json
from factorbench.results.store import FORMAT_VERSION, RunFolder

BACKLOG = {"name": "backlog", "sysctl": "net.core.netdev_max_backlog", "low": 1000, "high": 2000}
EARLIER = {
    "experiment": "first",
    "workload": {"type": "tcpdump"},
    "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "factors": [BACKLOG, {"name": "buffer", "option": "buffer_kib", "low": 512, "high": 4096}],
    "controls": [{"ethtool": "features.gro", "value": False}],
}
LATER = EARLIER | {"experiment": "second", "inherit": "first", "controls": []}
LATER |= {"factors": [{"name": "weight", "sysctl": "net.core.dev_weight", "low": 64, "high": 128}]}
AT_INHERITED_RATE = {"traffic": EARLIER["traffic"] | {"pps": "inherited"}}


@pytest.fixture
def finish(tmp_path):
    def write(name, backlog=2000, rates=()):
        run = RunFolder(tmp_path / "results/first" / name)
        host = run.host("pi")
        host.path.mkdir(parents=True)
        write_json(run.frozen_file, {"format_version": FORMAT_VERSION})
        write_json(host.frozen_file, {"experiment": EARLIER, "left_out_controls": {}})
        write_json(host.verdict_file, {"best": {"backlog": backlog, "buffer": 4096}, "rates": rates})

    return write


@pytest.fixture
def load(define):
    return lambda **changed: define(yaml.safe_dump(LATER | changed)).load().experiment


def controls(experiment):
    return {control.label: control.value for control in experiment.controls}


def test_the_newest_verdict_becomes_controls(finish, load):
    finish("20260101-000000", backlog=1000)
    finish("20260102-000000")
    assert controls(load()) == {"features.gro": False, "backlog": 2000, "buffer": 4096}
    assert load().workload_at({}).buffer_kib == 4096


def test_what_the_experiment_sets_itself_wins(finish, load):
    finish("20260101-000000")
    later = load(factors=[BACKLOG | {"name": "queue"}], workload={"type": "tcpdump", "buffer_kib": 64})
    assert controls(later) == {"features.gro": False}


def test_options_stay_with_their_workload(finish, load):
    finish("20260101-000000")
    assert "buffer" not in controls(load(workload={"type": "none"}))


def test_the_winners_rate_is_inherited(finish, load):
    finish("20260101-000000", rates=[{"of": "baseline", "lower_pps": 10}, {"of": "winner", "lower_pps": 5000}])
    assert load(**AT_INHERITED_RATE).traffic.pps == 5000


def test_the_safe_rate_is_preferred_to_the_highest_that_held(finish, load):
    finish("20260101-000000", rates=[{"of": "winner", "lower_pps": 5000, "safe_pps": 4200}])
    assert load(**AT_INHERITED_RATE).traffic.pps == 4200


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"inherit": "frist"}, "no verdict of 'frist' for pi. Run that experiment first"),
        (AT_INHERITED_RATE, "found no loss-free rate for pi. Run it with 'rate_search: true'"),
        (AT_INHERITED_RATE | {"inherit": None}, "nothing to inherit it from"),
    ],
)
def test_nothing_to_inherit(finish, load, changed, message):
    finish("20260101-000000")
    with pytest.raises(FactorbenchError, match=message):
        load(**changed)
