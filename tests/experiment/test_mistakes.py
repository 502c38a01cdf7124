"""Each mistake gets its place, its cause and its mend."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control, Factor
from factorbench.experiment.parsing import parse, parse_wiring
from factorbench.experiment.schema import Design, Experiment, RateSearch, Response
from factorbench.traffic import TRAFFIC
from factorbench.workloads import WORKLOADS

BUFFER = {"name": "buffer", "option": "buffer_kib", "low": 512, "high": 8192}
BACKLOG = {"name": "backlog", "sysctl": "net.core.netdev_max_backlog", "low": 1000, "high": 2000}
GOOD = {
    "experiment": "capture",
    "workload": {"type": "tcpdump"},
    "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
    "factors": [BUFFER, BACKLOG],
}


def second(**keys):
    return {"factors": [BUFFER, {key: value for key, value in (BACKLOG | keys).items() if value is not None}]}


def many(count, **keys):
    return {"factors": [{"name": f"f{i}", **(keys or {"low": 0, "high": 1})} for i in range(count)]}


def refusal(changed):
    with pytest.raises(FactorbenchError) as caught:
        parse({key: value for key, value in (GOOD | changed).items() if value is not None}, "vars.yml", Path())
    return str(caught.value)


@pytest.mark.parametrize(
    ("changed", "place", "cause", "mend"),
    [
        (second(hihg=3), "factors[1] (backlog)", "unknown key 'hihg'", "Did you mean 'high'?"),
        (second(high=1000), "factors[1] (backlog)", "low and high are both 1000", "Give levels that differ"),
        (second(high="1e3"), "factors[1] (backlog)", "both 1000", "Give levels that differ"),
        (second(high=None), "factors[1] (backlog)", "needs two levels", "Give low and high"),
        (second(name=None), "factors[1]", "'name' is missing", "Add it"),
        (second(name="Buffer"), "factors[1] (Buffer)", "duplicate name", "Rename one"),
        (second(name="round"), "factors[1] (round)", "name of a column", "Choose another"),
        (second(name="loss_pct"), "factors[1] (loss_pct)", "name of a column", "Choose another"),
        (second(max=1500), "factors[1] (backlog)", "above max", "Raise max"),
        (second(low="a", max=5), "factors[1] (backlog)", "need numeric levels", "Remove min and max"),
        (second(levels=[1, 2]), "factors[1] (backlog)", "not both", "either low and high, or levels"),
        (second(low=[1, 2]), "factors[1] (backlog).low", "a level is", "Quote it"),
        (second(file="/proc/x"), "factors[1] (backlog)", "both sysctl and file", "under 'targets'"),
        (second(sysctl="backlog"), "factors[1] (backlog).sysctl", "will not do", "such as net.core"),
        (second(sysctl=None, ethtool="gro"), "factors[1] (backlog).ethtool", "not of the form", "features.gro"),
        (second(sysctl=None, ethtool="features.gro"), "factors[1] (backlog)", "neither on nor off", "Write true"),
        (second(sysctl=None, swap=False, low=0, high=1), "factors[1] (backlog)", "names the target", "swap: true"),
        (second(sysctl=None, option="snaplne"), "factors[1] (backlog)", "unknown key 'snaplne'", "mean 'snaplen'"),
        (second(sysctl=None, option=""), "factors[1] (backlog).option", "it is empty", "Give"),
        (second(sysctl=None, option="buffer_kib"), "factors[1] (backlog)", "sets the same option", "Keep one"),
        (second(sysctl=None, traffic="pps", max=9000), "factors[1] (backlog)", "a condition", "Remove min and max"),
        (second(sysctl=None, tasks={"read": "x.yml", "apply": "x.yml"}), "tasks.read", "not exist", "Relative paths"),
        ({"factors": {"buffer": BUFFER}}, "factors", "should be", "a list"),
        ({"response": None}, "vars.yml", "'response' is missing", "Add it"),
        ({"response": {"metric": "los_pct", "goal": "minimize"}}, "response.metric", "unknown", "mean 'loss_pct'"),
        ({"response": {"metric": "loss_pct", "goal": "less"}}, "response.goal", "'less'", "'minimize' or 'maximize'"),
        ({"response": {"metric": "max_pps", "goal": "minimize"}}, "response.goal", "higher", "Write maximize"),
        ({"workload": {"type": "tcpdmp"}}, "workload", "unknown type", "Did you mean 'tcpdump'?"),
        ({"workload": ["tcpdump"]}, "workload", "should be a mapping", "{type: none}"),
        ({"workload": {"type": "command"}}, "workload", "'run' is missing", "Add it"),
        ({"traffic": None}, "traffic", "needs some", "Add traffic"),
        ({"traffic": {"pps": 5}}, "traffic", "'type' is missing", "tcpreplay"),
        ({"traffic": GOOD["traffic"] | {"pps": "100k"}}, "traffic.pps", "'100k'", "should be a number"),
        ({"experiment": "../up"}, "experiment", "will not do", "use letters"),
        ({"max_trials": 3}, "max_trials", "3 is too small", "raise it to"),
        ({"replicates": 0}, "replicates", "not 0", "greater than or equal to 1"),
        ({"replicates": "2.5"}, "replicates", "not 2.5", "a whole number"),
        ({"replicates": True}, "replicates", "YAML read it as true", "must be a number"),
        ({"alpha": 5}, "alpha", "not 5", "less than 0.5"),
        ({"rate_search": "maybe"}, "rate_search", "neither on nor off", "Write true or false"),
        ({"limits": {"temp_c_mx": {"max": 80}}}, "limits.temp_c_mx", "unknown metric", "mean 'temp_c_max'"),
        ({"limits": {"temp_c_max": {}}}, "limits.temp_c_max", "limits nothing", "Give min or max"),
        ({"limits": {"temp_c_max": {"min": 9, "max": 1}}}, "limits.temp_c_max", "above max", "Swap them"),
        ({"design": {"exclude": [{"bufer": 512}]}}, "design.exclude[0]", "does not have", "buffer, backlog"),
        ({"design": {"exclude": ["A+?"]}}, "design.exclude[0]", "does not have", "buffer, backlog"),
        ({"controls": [{"sysctl": "vm.swappiness"}]}, "controls[0]", "'value' is missing", "Add it"),
    ],
)
def test_message(changed, place, cause, mend):
    message = refusal(changed)
    assert message.startswith("vars.yml: ")
    assert f"{place}:" in message and cause in message and mend in message


def test_all_mistakes_are_named_at_once():
    assert len(refusal(second(hihg=3) | {"alpha": 5, "reset": "never"}).splitlines()) == 3


@pytest.mark.parametrize(
    ("changed", "limit"),
    [
        (many(16), "the limit is 15"),
        (many(15) | {"replicates": 4}, "100,000"),
        (many(15, levels=list(range(100))), "100,000"),
        ({"replicates": 10**12}, "100,000"),
        ({"repeats": 10**12}, "100,000"),
    ],
)
def test_too_large_is_refused_before_it_is_enumerated(changed, limit):
    assert limit in refusal(changed)


@pytest.mark.parametrize(
    ("changed", "place", "mend"),
    [
        ({"factors": [{"name": "buffer", "low": 1, "high": 2}]}, "factors[0] (buffer)", "'option: buffer_kib'"),
        ({"factors": [{"name": "x", "levels": [1, 2], "condition": True}]}, "factors[0] (x)", "sysctl or file"),
        ({"controls": [{"name": "snaplen", "value": 96}]}, "controls[0] (snaplen)", "'option: snaplen'"),
    ],
)
def test_what_nothing_can_read_is_refused(changed, place, mend):
    message = refusal(changed)
    assert f"{place}: it sets nothing" in message
    assert mend in message


def test_wiring_names_the_host():
    with pytest.raises(FactorbenchError, match=r"inventory: pi: capture_interface: .* give a name or a MAC"):
        parse_wiring({"capture_interface": "eth 0"}, "pi")


_WORDS = [*WORKLOADS, *TRAFFIC, "", "A", "AB", "N", "A9", "off", "1e6", "~nobody-here/x", "pps", "type", "size", "\0"]
_SCALARS = st.sampled_from([*_WORDS, None, True, 0, -1, 2, 64, 0.5, 1e308, 10**400, float("nan")]) | st.text(max_size=3)
_VALUES = _SCALARS | st.lists(_SCALARS, max_size=3) | st.dictionaries(_SCALARS, _SCALARS, max_size=2)


def _spoilt(good, section):
    return st.dictionaries(st.sampled_from(section.known_keys()), _VALUES, max_size=2).map(good.__or__)


_CHANGES = st.one_of(
    _spoilt({}, Experiment),
    _spoilt(BACKLOG, Factor).map(lambda factor: {"factors": [BUFFER, factor]}),
    _spoilt({"name": "f", "low": 1, "high": 2}, Factor).map(lambda factor: {"factors": [factor]}),
    _spoilt({"name": "c", "value": 1}, Control).map(lambda control: {"controls": [control]}),
    _spoilt({}, Design).map(lambda design: {"design": design}),
    _spoilt({}, RateSearch).map(lambda search: {"rate_search": search}),
    _spoilt(GOOD["response"], Response).map(lambda response: {"response": response}),
    *(_spoilt({"type": name}, kind).map(lambda s: {"workload": s}) for name, kind in WORKLOADS.items()),
    *(_spoilt({"type": name, "pps": 9}, kind).map(lambda s: {"traffic": s}) for name, kind in TRAFFIC.items()),
)


@settings(max_examples=600, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(_CHANGES)
def test_any_input_is_accepted_or_refused_with_a_message(changed):
    try:
        assert parse(GOOD | changed, "vars.yml", Path()).factors
    except FactorbenchError as error:
        assert str(error).startswith("vars.yml: ")
