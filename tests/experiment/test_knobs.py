"""Factors from the catalogue, and factors whose baseline is what the device has."""

import pytest
import yaml

from factorbench.errors import FactorbenchError
from factorbench.experiment import baselines, reference
from factorbench.experiment.advice import advised_controls, device_controls
from factorbench.experiment.knobs import catalogue
from factorbench.experiment.parsing import parse_controls, study_of
from factorbench.experiment.schema import Experiment
from factorbench.fields import STORED

CAPTURE = {
    "experiment": "knobs",
    "workload": {"type": "tcpdump"},
    "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 1},
    "response": {"metric": "loss_pct", "goal": "minimize"},
}
SMALL = {"cpu_count": 2, "free_memory_kib": 40_000}
TEMPLATED = {"config": {"path": "/etc/a.conf", "template": "a.j2"}}


@pytest.fixture
def load(define):
    def loaded(*factors, found=None, **keys):
        return define(yaml.safe_dump(CAPTURE | {"factors": list(factors)} | keys)).load(SMALL, found)

    return loaded


@pytest.mark.slow
@pytest.mark.parametrize("name", catalogue())
def test_every_knob_is_a_factor_and_is_listed(load, name):
    knob = catalogue()[name]
    loaded = load({"knob": name}, workload={"type": (*knob.workloads, "tcpdump")[0]})
    assert (loaded.experiment.factors[0].name, loaded.left_out) == (name, {})
    assert knob.helps.replace("`", "") in reference.plain_text()


@pytest.mark.parametrize(
    ("factor", "shown", "levels", "span"),
    [
        ({"knob": "backlog"}, ["2000"], (2000, 32768), (2000, 262144)),
        ({"knob": "backlog"}, ["32768"], (32768, 262144), (32768, 262144)),
        ({"knob": "backlog"}, ["500000"], (500000, 32768), (32768, 500000)),
        ({"knob": "backlog", "max": 4000}, ["1000"], (1000, 4000), (1000, 4000)),
        ({"knob": "backlog", "low": 10, "high": 10**6}, ["1000"], (10, 10**6), (10, 10**6)),
        ({"knob": "backlog", "levels": [1, 2, 3]}, ["1000"], (1, 2, 3), None),
        ({"knob": "buffer"}, [], (2048, 10000), (2048, 20000)),
        ({"knob": "cpus"}, [], ("0-1", "1-1"), None),
        ({"knob": "gro"}, ["off"], (False, True), None),
        ({"knob": "rfs"}, ["0", "0"], (0, 32768), None),
        ({"knob": "rx_queues"}, ["4 max"], (4, 1), None),
        ({"knob": "irq_affinity"}, ["0;1"], ("0;1", 1), None),
        ({"name": "mask", "file": "/a", "high": "10"}, ["01"], ("01", "10"), None),
        ({"name": "mode", "nvpmodel": True, "high": 0}, ["7W 1"], ("7W", 0), None),
        ({"name": "rate", "traffic": "pps", "high": 5000}, [], (1000, 5000), None),
    ],
)
def test_the_baseline_is_what_is_there_and_is_stored(load, factor, shown, levels, span):
    before = load(factor).experiment
    assert len(baselines.read_on_sensor(before.factors[0], before)) == len(shown)
    loaded = load(factor, found={before.factors[0].name: shown})
    for experiment in (loaded.experiment, Experiment.model_validate(loaded.public, context=STORED)):
        assert (experiment.factors[0].screened, experiment.factors[0].span) == (levels, span)


@pytest.mark.parametrize(
    ("knob", "shown", "why"),
    [
        ("governor", ["performance"], "it is at performance already"),
        ("governor", [""], "not the name of a governor"),
        ("rx_ring", ["256 max"], "it is at 256 already"),
        ("rfs", ["0", "4096"], "its targets have different values"),
        ("dirty_limit", ["0"], "in its other form"),
    ],
)
def test_a_factor_with_nothing_to_compare_is_left_out(load, knob, shown, why):
    assert why in load({"knob": knob}, found={knob: shown}).left_out[knob]


def test_knobs_name_only_the_cpus_that_are_online(define):
    """A TX2 in MAXP_CORE_ARM has 0 and 3-5."""
    factors, controls = [{"knob": "cpus"}, {"knob": "irq_affinity"}], [{"knob": "rps"}]
    definition = define(yaml.safe_dump(CAPTURE | {"factors": factors, "controls": controls}))
    experiment = definition.load(SMALL | {"cpu_count": 4, "cpu_mask": 0b111001}, {"irq_affinity": ["0"]}).experiment
    assert [factor.screened for factor in experiment.factors] == [("0,3-5", "3-5"), ("0", 5)]
    assert experiment.controls[0].value == "3-5"


def test_with_no_factors_the_device_is_measured_as_it_is(load):
    assert study_of(load().experiment).factors == ()


def test_controls_take_knobs_and_short_forms(load):
    controls = [{"knob": "snaplen", "value": 96}, {"cpus": "1,0"}, {"governor": "performance"}, {"irq_affinity": 1}]
    experiment = load(controls=controls).experiment
    assert (experiment.workload_at({}).snaplen, experiment.workload_at({}).cpus) == (96, "0-1")
    assert [control.setting(control.value).value for control in experiment.controls[2:]] == ["performance", "1"]


@pytest.mark.parametrize(
    ("factor", "message"),
    [
        ({"knob": "baklog"}, "unknown knob 'baklog'. Did you mean 'backlog'"),
        ({"knob": "runmode"}, "belongs to the workload suricata"),
        ({"name": "f", "option": "data_dir", "high": "/mnt"}, "its present one cannot be read"),
        ({"name": "f", "option": "snaplen", "high": 262144}, "it is at 262144 already"),
        ({"name": "f", "sysctl": "a.b", "device": "generator", "high": 1}, "its present one cannot be read"),
        ({"name": "f", "rps": True, "high": "3-1"}, "'3-1' is not a list of CPUs"),
        ({"name": "f", "rps": "1-3", "high": "1"}, "'rps' only names the target"),
        ({"name": "f", "cpus": True, "low": 0, "high": "0xf"}, "'0xf' is not a list of CPUs"),
        ({"name": "f", "irq_affinity": True, "levels": ["0,1", "0-1"]}, "two of its levels mean the same"),
        ({"name": "f", "irq_affinity": True, "low": 0, "high": 1, "max": 3}, "not amounts"),
        ({"name": "f", "config": {"path": "/a", "key": "a..b"}, "high": 1}, "config.key: 'a..b' is not a key"),
        ({"name": "f", "config": {"path": "a", "key": "b"}, "high": 1}, "give an absolute path"),
        ({"name": "f", "config": {"path": "/a"}, "high": 1}, "give either 'key'"),
    ],
)
def test_mistakes_have_their_place(load, factor, message):
    with pytest.raises(FactorbenchError, match=rf"vars.yml: factors\[0\].*{message}"):
        load(factor)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n{% if %}", "a.j2: line 2: "),
        ("{{ wrkers }}", "'wrkers' is undefined"),
        ("{{ 6 // (workers - 2) }}", "by zero"),
        ("nothing", "no command or template reads it"),
    ],
)
def test_a_bad_template_is_refused(load, tmp_path, template, message):
    (tmp_path / "a.j2").write_text(template)
    with pytest.raises(FactorbenchError, match=rf"factors\[0\] \(workers\): .*{message}"):
        load({"name": "workers", "low": 1, "high": 2} | TEMPLATED)


def test_a_template_shapes_the_run_and_its_advice_renders_alone(load, tmp_path):
    factors = [{"name": "workers", "low": 1, "high": 2} | TEMPLATED, {"name": "cache", "low": False, "high": True}]
    (tmp_path / "a.j2").write_text("{{ workers }} {{ cache }}")
    loaded = load(*factors)
    advice = device_controls(advised_controls(loaded.experiment, {"workers": 2, "cache": True}))
    assert [control.setting(control.value).value for control in parse_controls(advice, "")] == ["2 true"]
    (tmp_path / "a.j2").write_text("{{ cache }} {{ workers }}")
    assert load(*factors).identity != loaded.identity
