"""A response column that holds several quantities is refused, and a column that only looks like that is not."""

import pytest
from click.testing import CliRunner

from factorbench.analysis import anova, best_mean


def result(script, tmp_path, response, column, kinds):
    rows = [f"{tool},{n + 10 * (tool == 'b')},{kinds[n % 2]}" for n in range(4) for tool in "ab"]
    (tmp_path / "runs.csv").write_text("\n".join([f"tool,{response},{column}", *rows]))
    return CliRunner().invoke(script.main, [str(tmp_path / "runs.csv"), response, "--factors", "tool"])


@pytest.mark.parametrize("script", [anova, best_mean])
@pytest.mark.parametrize(
    ("response", "column", "kinds"),
    [
        ("value", "unit", ("ms", "kb")),
        ("Score", "Units", ("ops/s", "ms/op")),
        ("real_time", "time_unit", ("ns", "us")),
        ("value", "criterion", ("total", "compile")),
        ("result", "Metric Name", ("latency", "memory")),
    ],
)
def test_mixed_quantities_are_refused(script, tmp_path, response, column, kinds):
    refused = result(script, tmp_path, response, column, kinds)
    assert refused.exit_code == 2
    assert f"{column!r} holds {kinds[0]!r}, {kinds[1]!r}" in refused.stderr


@pytest.mark.parametrize(
    ("response", "column", "kinds"),
    [
        ("value", "unit", ("ms", "MS")),
        ("value", "unit", ("pi4", "pi5")),
        ("latency", "memory_unit", ("kb", "mb")),
        ("latency", "event", ("start", "stop")),
    ],
)
def test_other_columns_change_nothing(tmp_path, response, column, kinds):
    assert result(best_mean, tmp_path, response, column, kinds).exit_code == 0
