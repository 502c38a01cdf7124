"""Against Kyle J. Smathers's measurements and tables in Jump-Industries/EdgeBench, which are read in place."""

import csv
import json
import math
from pathlib import Path

import pytest
from click.testing import CliRunner

from factorbench.analysis import anova, best_mean

DATA = Path(__file__).parents[3] / "shared" / "edgebench"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason=f"EdgeBench's measurements are not in {DATA}")


def invoke(script, pattern, *arguments):
    (path,) = DATA.glob(pattern)
    response = "nicdrop,avg" if path.parent.name == "interface" else "kerndrop,sum"
    return CliRunner().invoke(script.main, [str(path), response, *arguments], catch_exceptions=False)


def answer(script, pattern, *arguments):
    return json.loads(invoke(script, pattern, *arguments, "--json").stdout)


def significant(result):
    return [name for name, term in result["terms"].items() if term["significant"]]


def means(pattern):
    return {entry["code"]: entry["mean"] for entry in answer(best_mean, pattern)["ranking"]}


@pytest.mark.parametrize("board", ["capture/tx1", "interface/tx1", "suricata/tx2", "suricata/rpi4"])
def test_published_tables(board):
    (path,) = DATA.glob(f"{board}-*anova-all.csv")
    published = {row[""]: row for row in csv.DictReader(path.read_text().splitlines())}
    result, treatment_means = answer(anova, f"{board}-*run1.csv"), means(f"{board}-*run1.csv")
    assert set(published) == {*result["terms"], "Error", "Total"}
    for name, term in result["terms"].items():
        row = published[name]
        assert math.floor(term["effect"] + 1e-6) == float(row["Effect Est."])
        assert term["ss"] == pytest.approx(float(row["Sum of Squares"]), abs=1, rel=1e-12)
        assert term["f"] == pytest.approx(float(row["F0"]), rel=5e-5)
        assert term["threshold"] == pytest.approx(float(row["F Threshold"]))
        assert term["p"] == pytest.approx(float(row["p-value"]), rel=1e-4, abs=1e-15)
        assert treatment_means[name] == float(row["Sample Mean"])
    for name in ("Error", "Total"):
        assert result[name.lower()]["ss"] == pytest.approx(float(published[name]["Sum of Squares"]))
        assert result[name.lower()]["df"] == float(published[name]["df"])


@pytest.mark.parametrize("script", [anova, best_mean])
@pytest.mark.parametrize("name", sorted(str(path.relative_to(DATA)) for path in DATA.glob("*/*.csv")))
def test_every_file_gives_an_answer_or_its_cause(script, name):
    result = invoke(script, name)
    if "anova-all" in name:
        assert (result.exit_code, "this is an ANOVA table" in result.stderr) == (2, True)
    elif "rpi3bp" in name:
        assert (result.exit_code, "'kerndrop,sum' is empty in 92 of 97 rows" in result.stderr) == (2, True)
    else:
        assert result.exit_code == 0
        assert "may share a set-up" in result.stdout


def test_edgebenchs_own_calls():
    def last_line(*call):
        return invoke(*call).stdout.splitlines()[-1]

    assert last_line(anova, "capture/*run1.csv", "3", "32", "0.05", "tx1") == "A"
    assert last_line(best_mean, "capture/*run2.csv", "95000") == "NONE"
    assert last_line(best_mean, "capture/*run3.csv", "95000") == "A"
    assert significant(answer(anova, "capture/*run1.csv")) == ["A"]
    # Treatment D beat the baseline, but factor D is harmful on average.
    assert last_line(anova, "interface/tx2*run1.csv", "5", "32", "0.05", "tx2") == "DE,ACE,E,ABE,CDE,ABCD"


def test_the_interface_winner_did_not_hold():
    first = means("interface/tx1*run1.csv")
    assert (next(iter(first)), round(first["A"]), round(first["N"])) == ("A", 50_543, 52_298)
    assert round(means("interface/tx1*run2.csv")["A"]) == 52_748


def test_rows_that_share_a_boot():
    assert sum(term["p"] < 0.05 for term in answer(anova, "interface/tx2*run1.csv")["terms"].values()) == 16
    result = answer(anova, "interface/tx2*run1.csv", "--repeats-share-setup")
    assert (round(result["pse"], 1), significant(result)) == (114.3, ["E"])
    assert any(warning.startswith("E follows the run order") for warning in result["warnings"])
    assert significant(answer(anova, "suricata/tx2*run1.csv", "--repeats-share-setup")) == ["A", "AB"]


def test_broken_trials_are_named():
    result = answer(anova, "suricata/rpi4*run2.csv")
    assert result["excluded_lines"] == [165, 166, 179]
    received_almost_nothing, far_from_their_treatment = {95, 163, 190, 238, 243, 245, 278}, {73, 155, 178}
    assert set(result["suspect_lines"]) == received_almost_nothing | far_from_their_treatment
