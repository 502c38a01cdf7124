"""The experiment that is written from a survey."""

import pytest
import yaml
from report.simulated_runs import FACTS, simulate

from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Factor
from factorbench.experiment.knobs import likeliest
from factorbench.experiment.parsing import parse
from factorbench.report.suggestion import Survey
from factorbench.run import suggesting

SEARCH = {"response": {"metric": "max_pps", "goal": "maximize"}, "factors": [], "controls": [], "replicates": 1}


def surveyed(tmp_path, capacity, generator=1e6, lost_at="kernel_drops", **metrics):
    found = {"max_pps": min(capacity, generator)} | ({"max_pps_upper": 1.1 * capacity} if capacity < generator else {})
    folder = simulate(tmp_path / "run", lambda *_: found, facts=FACTS, **SEARCH)
    for pps in (1e6, capacity, 1.1 * capacity):
        sent = min(pps, generator)
        row = {"search": "trial 1", "status": "ok", "pps": pps, "seconds": 2, "wall_s": 22, "offered_pps": sent}
        folder.search_table.append(row | {"sent": 2 * sent, lost_at: 2 * max(0, sent - capacity)} | metrics)
    return Survey.read(folder)


def suggested(tmp_path, capacity, **more):
    survey = surveyed(tmp_path, capacity, **more)
    names = [name for name in likeliest("tcpdump", survey.suspects) if name not in ("immediate", "packet_buffered")]
    text = survey.experiment_text([Factor.model_validate({"knob": name}) for name in names])
    return parse(yaml.safe_load(text), "suggested", tmp_path), text


def test_the_load_is_beyond_the_sensor_and_the_time_is_the_surveys(tmp_path):
    experiment, text = suggested(tmp_path, 100_000)
    assert (experiment.traffic.pps, experiment.response.metric) == (165_000, "sustained_loss_pct")
    assert experiment.factors[0].name == "buffer"
    assert "snaplen" not in [factor.name for factor in experiment.factors]
    assert "they gain by seeing less: snaplen." in text
    assert "1.7 hours" in text  # 120 trials of 10 + 20 s, two searches of ten, and the soak.
    assert experiment.rate_search
    assert len(text.splitlines()) < 50


def test_the_bottleneck_decides_which_knobs_come_first(tmp_path):
    experiment, _ = suggested(tmp_path, 100_000, lost_at="nic_drops", busiest_core_softirq_pct_mean=99)
    assert [factor.name for factor in experiment.factors[:3]] == ["rx_usecs", "irq_affinity", "rps"]


@pytest.mark.parametrize(("matcher", "is_offered"), [("hs", False), ("ac", True)])
def test_other_matchers_are_not_offered_to_a_suricata_that_has_hyperscan(tmp_path, matcher, is_offered):
    found = {"pattern_matcher": matcher, "matcher_contexts": "auto", "tpacket_v3": False}
    offered = [Factor.model_validate({"knob": name, "low": level}) for name, level in found.items()]
    chosen = surveyed(tmp_path, 100_000)._chosen(offered)
    assert [factor.name for factor in chosen] == ["pattern_matcher", "matcher_contexts"] * is_offered + ["tpacket_v3"]


def test_the_load_stays_within_the_generators_reach(tmp_path):
    assert suggested(tmp_path, 100_000, generator=140_000)[0].traffic.pps == 126_000


def test_a_sensor_that_holds_everything_is_tuned_for_cpu(tmp_path):
    experiment, text = suggested(tmp_path, 500_000, generator=140_000)
    assert (experiment.response.metric, list(experiment.limits)) == ("cpu_us_per_packet", ["sustained_loss_pct"])
    assert "all that could be sent" in text


@pytest.mark.parametrize(
    ("hosts", "workload", "output", "message"),
    [
        (["a", "b"], "tcpdump", "new.yml", "Name it with -l: a, b"),
        (["a"], "tcpdmp", "new.yml", "Did you mean 'tcpdump'"),
        (["a"], "tcpdump", "mine.yml", "mine.yml exists"),
        (["a"], "tcpdump", "absent/new.yml", "absent is not a folder"),
    ],
)
def test_a_bad_request_is_refused_before_the_survey(tmp_path, hosts, workload, output, message):
    (tmp_path / "mine.yml").write_text("experiment: mine")
    with pytest.raises(FactorbenchError, match=message):
        suggesting.check(hosts, workload, tmp_path / output)
