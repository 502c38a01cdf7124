import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from factorbench.analysis.best_mean import main

SCRIPT = Path(__file__).parents[2] / "analysis" / "best_mean.py"
LOSS = {"N": [10, 10.4, 9.8, 10.1], "A": [5, 5.3, 4.8, 5.1], "B": [2, 15, 4, 14], "AB": [12, 12.2, 11.9, 12.1]}


@pytest.fixture
def run(tmp_path):
    def invoke(*arguments, loss=LOSS):
        rows = [
            f"{code},{value},{85 if (code, i) == ('A', 1) else 60}"
            for i, values in enumerate(zip(*loss.values(), strict=True))
            for code, value in zip(loss, values, strict=True)
        ]
        (tmp_path / "table.csv").write_text("\n".join(["code,loss,temp", *rows]))
        result = CliRunner().invoke(main, [str(tmp_path / "table.csv"), "loss", *arguments], catch_exceptions=False)
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke


@pytest.mark.parametrize(
    ("arguments", "last_line"),
    [
        ([], "A,B"),
        (["6"], "A"),
        (["1"], "NONE"),
        (["--maximize"], "AB"),
        (["--goal", "maximize", "10"], "AB,N"),
        (["--min-gain", "2"], "A"),
        (["--limit", "temp<=80"], "B"),
        (["--limit", "temp >= 70"], "NONE"),
        (["--", "-1"], "NONE"),
    ],
)
def test_survivors(run, arguments, last_line):
    assert run(*arguments).stdout.splitlines()[-1] == last_line


def test_sureness_is_welchs_test_allowing_for_all_that_were_tried(run):
    a, b, *_ = run("--json")["ranking"]
    assert a["p"] == pytest.approx(3 * stats.ttest_ind(LOSS["A"], LOSS["N"], equal_var=False).pvalue)
    assert a["interval"] == pytest.approx(tuple(stats.ttest_1samp(LOSS["A"], 0).confidence_interval()))
    assert (a["sure"], b["beats"], b["sure"]) == (True, True, False)
    assert run("6", "--json")["best"]["p"] == pytest.approx(4 * stats.ttest_1samp(LOSS["A"], 6).pvalue)


def test_a_noisy_lead_is_called_one(run):
    assert "may be noise" in run("--json", "--limit", "temp<=80")["conclusion"]
    assert "no telling" in run("--json", loss={"N": [2], "A": [1]})["conclusion"]
    assert "nothing says that it is a gain" in run("--json", loss={"B": [2], "A": [1]})["conclusion"]


@pytest.mark.parametrize(("trials", "sure"), [(2, False), (32, True)])
def test_all_zeros_are_sure_only_when_there_are_enough(run, trials, sure):
    assert run("5", "--json", loss={"A": [0] * trials})["best"]["sure"] is sure


def test_a_tie_goes_to_the_baseline(run):
    result = run("--json", loss={"A": [0, 0], "N": [0, 0]})
    assert (result["best"]["code"], result["survivors"]) == ("N", [])


def test_the_luckiest_of_many_is_seldom_sure(run):
    random = np.random.default_rng(0)
    bests = [run("--json", loss={code: random.normal(size=4) for code in "NABCDEFG"})["best"] for _ in range(100)]
    assert sum(best["beats"] for best in bests) > 70
    assert sum(best["sure"] for best in bests) <= 5


@pytest.mark.parametrize("arguments", [["--limit", "temp"], ["--limit", "heat<=1"], ["nan"], ["--min-gain", "-1"]])
def test_bad_arguments_exit_with_2(run, arguments):
    assert run(*arguments).exit_code == 2


def test_runs_as_a_script(tmp_path):
    (tmp_path / "t.csv").write_text("code,y\nN,3\nA,1\n")
    output = subprocess.check_output([sys.executable, SCRIPT, "t.csv", "y", "2"], cwd=tmp_path, text=True)
    assert output.splitlines()[-1] == "A"
