import pytest

from factorbench.errors import FactorbenchError

CAPTURE = "experiment: x\nworkload: tcpdump\ntraffic: {type: tcpreplay, pps: 1000, seconds: 1}\n"
PER = "response: {metric: processed_pps, per: %s, goal: maximize}\n"


def test_the_key_on_is_not_taken_for_true(define):
    text = CAPTURE + PER % "volts_mean" + "meter: {run: read-plug, on: gen}"
    assert define(text, hostvars={"gen": {}}).load().experiment.meter.on == "gen"
    with pytest.raises(FactorbenchError, match=r"meter\.on: the inventory has no host 'gen'"):
        define(text).load()


@pytest.mark.parametrize("price", [34.5, "34.50"])
def test_a_price_is_frozen_with_the_experiment(define, price):
    assert define(CAPTURE + PER % "price_usd", price_usd=price).load().public["response"]["per_value"] == 34.5


@pytest.mark.parametrize(
    ("host", "message"),
    [({}, "no such variable"), ({"price_usd": "$35"}, "price_usd of pi is '.35'"), ({"price_usd": 0}, "above 0")],
)
def test_a_bad_price_is_refused(define, host, message):
    with pytest.raises(FactorbenchError, match=rf"vars.yml: response.per: .*{message}"):
        define(CAPTURE + PER % "price_usd", **host).load()


def test_a_config_factor_needs_its_file_among_the_workloads(define):
    factor = "factors: [{name: f, config: {path: $FACTORBENCH_FILES/a.conf, key: b}, high: 1}]"
    with pytest.raises(FactorbenchError, match=r"factors\[0\] \(f\): a.conf is not among the workload's 'files'"):
        define(CAPTURE + PER % "sent" + factor).load()
