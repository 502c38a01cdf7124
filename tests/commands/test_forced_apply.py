"""`apply` and a verdict whose soak gave way."""

import pytest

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
