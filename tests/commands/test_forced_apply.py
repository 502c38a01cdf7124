"""`apply` and a verdict whose soak gave way."""

import pytest

from factorbench.commands.production import _say_if_nothing_won
from factorbench.results.files import write_json
from factorbench.results.store import HostFolder

pytestmark = pytest.mark.slow

# The knob helps in the short trials. Once the soak has begun, nothing does.
EXPERIMENT = """\
experiment: tiring
workload:
  type: command
  run: |
    ms=$((100 - 10 * $(cat FOLDER/knob)))
    ls FOLDER/results/*/*/here/soak.csv >/dev/null 2>&1 && ms=500
    echo "{\\"ms\\": $ms.$(($$ % 10))}"
response: {metric: ms, goal: minimize}
factors: [{name: knob, file: FOLDER/knob, low: "1", high: "4"}]
max_trials: 10
soak: 2
"""


def test_advice_that_gave_way_is_applied_only_by_force(folder):
    folder.write("knob", "1\n")
    folder.write("vars.yml", EXPERIMENT.replace("FOLDER", str(folder.path)))
    assert "Not sustained" in folder.run("run")
    [host] = folder.path.glob("results/*/*/here")
    settings = host / "settings/vars.yml"
    assert "factorbench_gave_way: true" in settings.read_text()
    # As an earlier release wrote it.
    settings.write_text(settings.read_text().replace("factorbench_gave_way: true", ""))
    assert "not sustained" in folder.run("apply", str(host), status=2)
    assert (folder.path / "knob").read_text().strip() == "1"
    folder.run("apply", str(host), "--force")
    assert (folder.path / "knob").read_text().strip() == "4"


@pytest.mark.parametrize(("best", "is_said"), [(1, True), (4, False)])
def test_a_verdict_that_keeps_the_baseline_is_called_that(tmp_path, capsys, best, is_said):
    write_json(tmp_path / "verdict.json", {"best": {"knob": best}, "baseline_levels": {"knob": 1}})
    _say_if_nothing_won(HostFolder(tmp_path), 1)
    assert ("found no better settings" in capsys.readouterr().out) == is_said
