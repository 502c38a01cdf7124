"""Four local hosts that share one search. One scores lower than the rest, one stalls once, and one always fails."""

import json
from collections import Counter

import pytest
from playbook import Project

import factorbench
from factorbench.experiment.parsing import parse
from factorbench.experiment.wiring import Wiring
from factorbench.results.files import read_json, write_json
from factorbench.results.store import HostFolder
from factorbench.run.pool import deal_among
from factorbench.run.sensor import Sensor
from factorbench.run.state import SensorRun

pytestmark = pytest.mark.slow

# A board is known by its data_dir, which holds the trial's scratch folder.
RUN = """
offset=$(cat "$FACTORBENCH_SCRATCH/../offset") || exit 1
echo >>"$FACTORBENCH_SCRATCH/../calls"
[ "$(wc -l <"$FACTORBENCH_SCRATCH/../calls")" = 3 ] && rm "$FACTORBENCH_SCRATCH/../stall" && sleep 12
echo "{\\"score\\": $((100 + 30 * FACTOR_FAST + offset)).$(($$ % 10))}"
"""
EXPERIMENT = {
    "experiment": "pooled",
    "workload": {"type": "command", "run": RUN},
    "response": {"metric": "score", "goal": "maximize"},
    "factors": [{"name": "fast", "low": 0, "high": 1}, {"name": "idle", "low": 0, "high": 1}],
    "replicates": 3,
    "max_rounds": 1,
    "max_trials": 40,
}
OFFSETS = {"one": 0, "two": 0, "slow": -40, "broken": None}


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    for name, offset in OFFSETS.items():
        (folder / name).mkdir()
        if offset is not None:
            (folder / name / "offset").write_text(str(offset))
    (folder / "two/stall").touch()
    project = Project(folder, {name: {"pool": "boards", "data_dir": str(folder / name)} for name in OFFSETS})
    return project, project.run(EXPERIMENT, succeeds=False)


def test_the_pool_has_one_folder_and_one_verdict_free_of_the_offsets(pooled):
    project, _ = pooled
    assert [path.name for path in project.runs[-1].iterdir() if path.is_dir()] == ["boards"]
    verdict = project.host("boards").verdict
    assert (verdict["outcome"], verdict["best"]) == ("gain", {"fast": 1, "idle": 0})
    assert verdict["gain_interval"] == pytest.approx([30, 30], abs=3)


def test_no_trial_is_lost_or_doubled_and_each_board_is_a_block(pooled):
    pool = pooled[0].host("boards")
    assert [int(trial["trial"]) for trial in pool.trials] == list(range(1, len(pool.trials) + 1))
    assert set(Counter(trial["setup"] for trial in pool.ok_trials).values()) == {1}
    assert len({(trial["sensor"], trial["block"]) for trial in pool.trials}) == 4
    assert len(list((pool.path / "samples").iterdir())) >= len(pool.ok_trials)


def test_the_failing_board_hands_its_work_on_and_the_slow_one_is_named(pooled):
    project, output = pooled
    pool = project.host("boards")
    assert "broken was set aside: its last 3 trials failed, and passed on other boards" in output
    assert sum(trial["round"] == "1" for trial in pool.ok_trials) == 12
    assert "slow differs from the rest of the pool" in pool.log
    assert not pool.verdict["unsafe"]
    assert json.loads((pool.path / "status.json").read_text())["finished"]


def test_load_names_the_sensor_of_each_trial(pooled):
    run = factorbench.load(pooled[0].runs[-1])
    assert set(run.trials["sensor"]) == set(OFFSETS)
    assert list(run.verdicts) == ["boards"]


def test_a_board_that_misses_the_first_round_joins_the_pool_later(tmp_path):
    folder = HostFolder(tmp_path)
    write_json(folder.frozen_file, {"left_out": {}, "left_out_controls": {}})
    experiment = parse(EXPERIMENT, "vars.yml", tmp_path)
    runs = [SensorRun(Sensor(name, "", experiment, Wiring(pool="boards"), "", (), folder=folder)) for name in "ab"]
    deal_among(runs[:1], size=2)
    deal_among(runs, size=2)
    assert [{purpose.setup.block for purpose in run.progress.queue} for run in runs] == [{1}, {2}]
    assert read_json(folder.frozen_file)["boards"] == 2


def test_sensors_with_different_experiments_are_refused(tmp_path):
    project = Project(tmp_path, {"one": {"pool": "boards", "top": 1}, "two": {"pool": "boards", "top": 2}})
    output = project.run(EXPERIMENT | {"factors": [{"name": "fast", "low": 0, "high": "{{ top }}"}]}, succeeds=False)
    assert "two: pool: its experiment differs from one's" in output


def test_a_misspelt_response_stops_every_board_at_its_first_trial(tmp_path):
    project = Project(tmp_path, {name: {"pool": "boards"} for name in ("one", "two")})
    workload = {"type": "command", "run": """echo '{"scores": 1}'"""}
    output = project.run(EXPERIMENT | {"workload": workload}, succeeds=False)
    for name in ("one", "two"):
        assert f"{name} has no verdict: response.metric: the first trial gave no number for 'score'" in output
    assert "failed: the trial gave no number" not in output
