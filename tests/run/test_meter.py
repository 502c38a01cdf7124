"""A meter outside the sensor, and a response per watt or per dollar."""

import csv

import pytest
from playbook import Project

from factorbench.errors import FactorbenchError
from factorbench.run.inner.metering import merged, readings_in
from factorbench.samples import summarise

SAMPLED = "time,interval_s,rx_packets,power_w\n101,1,0,\n102,1,500,\n103,1,500,\n104,1,0,\n"


def test_only_readings_under_load_count_and_the_clocks_may_differ():
    log = '0.1 99\n50.5 2\n51.2 6.0\n51.8 {"power_w": "8", "volts": 5}\n52.1 null\n52.4 7\n53.5 2\n60 99\n'
    table, columns = merged(SAMPLED, readings_in(log, 50), 10)
    assert [row["power_w"] for row in csv.DictReader(table.splitlines())] == ["2", "7", "7", "2"]
    assert summarise(table, True, columns).items() >= {"power_w_mean": 7, "energy_j": 18, "volts_max": 5}.items()


def test_a_reading_cannot_replace_a_count():
    table, columns = merged(SAMPLED, readings_in('102 {"rx_packets": 1}', 0), 10)
    assert summarise(table, True, columns).items() >= {"rx_packets": 1000, "own_rx_packets_mean": 1}.items()


@pytest.mark.parametrize(("log", "message"), [("99 5\n105 5", "no reading fell within"), ("100.5 5", "for 4 s")])
def test_a_silent_meter_gives_no_number(log, message):
    with pytest.raises(FactorbenchError, match=message):
        merged(SAMPLED, readings_in(log, 0), 3)


@pytest.mark.slow
def test_each_board_is_judged_by_its_own_meter_or_price(tmp_path):
    hosts = {"pi": {"divisor": "power_w_mean"}, "nano": {"divisor": "price_usd", "price_usd": 50}}
    project = Project(tmp_path, {name: own | {"draw": str(tmp_path / name)} for name, own in hosts.items()})
    project.write("pi", "2\n")
    project.write("model.conf", "watts = 5\n")
    project.run("""
experiment: metered
workload:
  type: command
  files: [model.conf]
  cpus: "0-{{ cpu_count - 1 }}"
  run: |
    cut -d= -f2 model.conf >{{ draw }}; sleep 1; echo 2 >{{ draw }}
    echo '{"rate": 100}'
meter: "{{ {'run': 'cat ' ~ draw, 'interval': 0.05} if inventory_hostname == 'pi' else none }}"
response: {metric: rate, per: "{{ divisor }}", goal: maximize}
factors: [{name: watts, config: {path: $FACTORBENCH_FILES/model.conf, key: watts}, high: 10, condition: true}]
sample_interval: 0.1
replicates: 1
""")
    metered = project.host("pi").trials
    assert sorted(trial["watts"] for trial in metered) == ["10", "5"]
    for trial in metered:
        assert float(trial["power_w_mean"]) == pytest.approx(int(trial["watts"]), rel=0.25)
        assert float(trial["rate_per_power_w_mean"]) == pytest.approx(100 / float(trial["power_w_mean"]))
    assert [float(trial["rate_per_price_usd"]) for trial in project.host("nano").trials] == [2, 2]
    assert not project.state.exists() or not any(project.state.rglob("record"))
