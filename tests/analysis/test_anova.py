import csv
import json
import subprocess
import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from scipy import linalg, stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from factorbench.analysis.anova import Observations, analyse, main, surviving_codes, write_csv
from factorbench.analysis.effects.anova_table import as_json
from factorbench.analysis.study import LETTERS, Trial
from factorbench.errors import FactorbenchError

SCRIPT = Path(__file__).parents[2] / "analysis" / "anova.py"


def design(shape, blocks=1, seed=0, keep=lambda row: True):
    random = np.random.default_rng(seed)
    treatments = np.array([row for row in product(*map(range, shape)) if keep(row)])
    levels = np.vstack([random.permutation(treatments) for _ in range(blocks)])
    return levels, np.arange(len(levels)) // len(treatments), random


def observed(levels, response, blocks):
    return Observations(tuple(LETTERS[: levels.shape[1]]), levels, np.asarray(response, float), blocks)


def found(anova):
    return {term.name for term in anova.significant}


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 2, 2), (3, 2), (4, 3, 2)])
@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.parametrize("lost", [0, 3])
def test_matches_statsmodels(shape, blocked, lost):
    levels, blocks, random = design(shape, 4, seed=sum(shape) + lost)
    kept = np.sort(random.permutation(len(levels))[lost:])
    levels, blocks = levels[kept], blocks[kept] * blocked
    response = 100 + 2 * levels[:, 0] + levels[:, 0] * levels[:, 1] + blocks + random.normal(size=len(levels))
    anova = analyse(observed(levels, response, blocks))

    columns = {f"x{letter}": column for letter, column in zip(LETTERS, levels.T, strict=False)}
    formula = "y ~ " + "*".join(f"C({name}, Sum)" for name in columns) + " + C(block, Sum)" * blocked
    fit = smf.ols(formula, pd.DataFrame(columns | {"y": response, "block": blocks})).fit()
    expected = anova_lm(fit, typ=3)
    assert len(anova.terms) == 2 ** len(shape) - 1
    for term in anova.terms:
        row = expected.loc[":".join(f"C(x{letter}, Sum)" for letter in term.name)]
        assert (term.ss, term.df, term.f, term.p) == pytest.approx(tuple(row), rel=1e-6)
        assert term.threshold == pytest.approx(stats.f.isf(0.05, term.df, fit.df_resid))
        if term.effect is not None:
            name, scale = ":".join(f"C(x{x}, Sum)[S.0]" for x in term.name), 2 * (-1) ** len(term.name)
            assert term.effect == pytest.approx(scale * fit.params[name])
            assert term.interval == pytest.approx(sorted(scale * fit.conf_int().loc[name]))
    assert (anova.error.ss, anova.error.df) == pytest.approx((fit.ssr, fit.df_resid))
    assert anova.residuals == pytest.approx(fit.resid.to_numpy())
    assert [t.p_holm for t in anova.terms] == pytest.approx(multipletests([t.p for t in anova.terms], method="holm")[1])
    if blocked:
        row = anova.blocks
        assert (row.ss, row.df, row.f, row.p) == pytest.approx(tuple(expected.loc["C(block, Sum)"]), rel=1e-6)


def test_a_factor_of_three_levels_gives_each_against_the_first():
    levels, blocks, random = design((3, 2), 3)
    anova = analyse(observed(levels, np.array([9, 4, 12])[levels[:, 0]] + random.normal(0, 0.01, 18), blocks))
    assert (anova.terms[0].df, anova.terms[0].effect) == (2, None)
    assert anova.terms[0].level_effects == pytest.approx((-5, 3), abs=0.05)
    assert surviving_codes(anova, "minimize") == ["A1"]
    assert surviving_codes(anova, "maximize") == ["A2"]


def test_aliased_effects_are_one_finding():
    levels, blocks, random = design((2,) * 4, 3, keep=lambda row: sum(row) % 2 == 0)
    response = 10 * (levels[:, 2] == levels[:, 3]) + random.normal(size=len(levels))
    anova = analyse(observed(levels, response, blocks))
    aliases = {term.name: term.aliases for term in anova.terms}
    assert list(aliases) == ["A", "B", "C", "D", "AB", "AC", "AD"]
    assert (aliases["A"], aliases["AB"]) == (("BCD",), ("CD",))
    assert found(anova) == {"AB"}


def test_fifteen_factors_in_sixteen_runs():
    base, blocks, random = design((2,) * 4)
    words = [word for order in range(1, 5) for word in combinations(range(4), order)]
    levels = np.array([base[:, word].sum(axis=1) % 2 for word in words]).T
    anova = analyse(observed(levels, 20 * levels[:, 14] + random.normal(size=16), blocks))
    assert [term.name for term in anova.terms] == list(LETTERS)
    assert found(anova) == {"P"}


def test_a_hole_costs_the_highest_interaction_and_says_so():
    levels, blocks, random = design((2, 2, 2), 3, keep=lambda row: row != (1, 1, 1))
    anova = analyse(observed(levels, 8 * levels[:, 1] + random.normal(0, 0.1, len(levels)), blocks))
    assert len(anova.terms) == 6
    assert anova.terms[1].effect == pytest.approx(8, abs=0.3)
    assert any("cannot tell ABC" in warning for warning in anova.warnings)


def test_a_term_that_is_the_block_is_not_a_finding():
    levels, _, random = design((2, 2), 4)
    anova = analyse(observed(levels, 9 * levels[:, 0] + random.normal(size=16), levels[:, 0]))
    assert [term.name for term in anova.terms] == ["B", "AB"]
    assert any("cannot tell A from other terms or from blocks" in warning for warning in anova.warnings)


def test_lenth_on_the_filtration_experiment():
    """Montgomery's unreplicated 2^4, for which textbooks give a PSE of 2.625 and a margin of 13.70."""
    response = [45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]
    levels = np.array([row[::-1] for row in product((0, 1), repeat=4)])
    anova = analyse(observed(levels, response, np.zeros(16, int)))
    assert (anova.method, anova.pse, round(anova.margin, 1)) == ("lenth", pytest.approx(2.625), 13.7)
    assert found(anova) == {"A", "D", "AC", "AD"} == {t.name for t in anova.terms if abs(t.effect) > anova.margin}


@pytest.mark.parametrize("value", [0, 0.1, -3e9])
@pytest.mark.parametrize("replicates", [1, 3])
def test_a_constant_response_is_a_result(value, replicates):
    levels, blocks, _ = design((2, 2, 2), replicates)
    anova = analyse(observed(levels, np.full(len(levels), value), blocks))
    assert {(term.effect, term.p, term.significant) for term in anova.terms} == {(0, 1, False)}
    assert "constant" in anova.warnings[0]


def test_a_response_with_no_noise_is_strict_json():
    levels, blocks, _ = design((2, 2), 3)
    anova = analyse(observed(levels, 0.1 + 0.3 * levels[:, 0], blocks))
    assert found(anova) == {"A"}
    assert json.loads(json.dumps(as_json(anova), allow_nan=False))["terms"]["A"]["f"] is None


def test_two_stray_drops_are_no_finding_without_replication():
    levels, blocks, _ = design((2,) * 4)
    assert not found(analyse(observed(levels, [1, 1] + [0] * 14, blocks)))
    assert found(analyse(observed(levels, 7 * levels[:, 0], blocks))) == {"A"}


def test_two_equal_outliers_do_not_fool_lenth():
    levels, blocks, random = design((2,) * 4)
    anova = analyse(observed(levels, random.normal(size=16) + 100 * (np.arange(16) < 2), blocks))
    assert (anova.method, found(anova)) == ("permutation", set())
    assert "measured only once" in anova.warnings[0]


@pytest.mark.parametrize("check", ["normality", "equal variance", "no drift"])
def test_a_failed_check_is_named_and_a_permutation_test_decides(check):
    levels, blocks, random = design((2, 2, 2), 12)
    noise = {
        "normality": random.lognormal(size=96),
        "equal variance": random.normal(size=96) * (0.2 + 2 * levels[:, 2]),
        "no drift": random.normal(size=96) + np.linspace(0, 4, 96),
    }[check]
    anova = analyse(observed(levels, 100 * levels[:, 0] + 3 * levels[:, 1] + noise, blocks * 0))
    assert anova.method == "permutation"
    assert check in anova.warnings[0]
    assert found(anova) == {"A", "B"}


@pytest.mark.parametrize("noise", ["normal", "lognormal"])
@pytest.mark.slow
def test_a_flat_device_seldom_shows_anything(noise):
    any_raw = any_significant = 0
    for seed in range(200):
        levels, blocks, random = design((2, 2, 2), 3, seed)
        anova = analyse(observed(levels, getattr(random, noise)(size=24), blocks))
        any_raw += any(term.p <= 0.05 for term in anova.terms)
        any_significant += bool(anova.significant)
    assert any_significant <= stats.binom.isf(0.01, 200, 0.05) < any_raw


def test_a_factor_that_follows_the_run_order_is_named():
    levels = np.array(list(product((0, 1), repeat=4)))
    anova = analyse(observed(levels, np.random.default_rng(0).normal(size=16), np.zeros(16, int)))
    assert [warning[0] for warning in anova.warnings if "run order" in warning] == ["A"]


def test_trials_are_averaged_by_setup_and_failures_left_out():
    rows = [(1, 1, "N", 4), (1, 1, "N", 6), (2, 1, "A", None), (2, 1, "A", 1), (3, 2, "A", None), (4, 2, "N", 7)]
    trials = [Trial(setup, 1, block, code, {"buffer": 8 if code == "A" else 2}, y) for setup, block, code, y in rows]
    observations = Observations.from_trials(trials)
    assert observations.response.tolist() == [5, 1, 7]
    assert observations.blocks.tolist() == [0, 0, 1]
    assert observations.level_labels == {"A": {0: "2", 1: "8"}}
    assert analyse(Observations.from_trials(trials[2:3])).terms == ()
    with pytest.raises(FactorbenchError, match="alpha"):
        analyse(observations, alpha=5)


def test_csv_holds_every_row_exactly(tmp_path):
    levels, blocks, random = design((2, 2), 3)
    anova = analyse(observed(levels, -9 * levels[:, 0] + random.normal(size=12), blocks))
    write_csv(anova, tmp_path / "anova.csv")
    rows = list(csv.DictReader((tmp_path / "anova.csv").read_text().splitlines()))
    assert [row["term"] for row in rows] == ["A", "B", "AB", "Blocks", "Error", "Total"]
    assert (float(rows[0]["effect"]), rows[0]["significant"]) == (anova.terms[0].effect, "true")


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("code,y\nN,10\nA,5\nB,10.2\nAB,5.1\nAB,4.9\nN,10.1\nB,9.9\nA,5.2\n")
    return path


@pytest.mark.slow
def test_runs_as_a_script_from_anywhere_without_matplotlib(table):
    command = [sys.executable, "-X", "importtime", SCRIPT, table.name, "y"]
    result = subprocess.run(command, cwd=table.parent, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "A"
    assert "matplotlib" not in result.stderr


def test_the_goal_decides_what_survives(table):
    assert CliRunner().invoke(main, [str(table), "y", "--maximize"]).stdout.splitlines()[-1] == "NONE"


def test_edgebench_counts_are_compared_and_its_alpha_is_used(table):
    result = json.loads(CliRunner().invoke(main, [str(table), "y", "3", "32", "0.01", "tx1", "--json"]).stdout)
    assert result["alpha"] == 0.01
    assert [warning[:20] for warning in result["warnings"]] == ["The call says 3 fact", "The call says 32 row"]


@pytest.mark.parametrize("option", ["--csv", "--plots"])
@pytest.mark.slow
def test_the_input_is_never_overwritten(table, option):
    before = table.read_text()
    result = CliRunner().invoke(main, [str(table), "y", option, str(table)])
    assert (result.exit_code, table.read_text()) == (2, before)
    assert "exists" in result.stderr


SCREEN = np.vstack([linalg.circulant([1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0]), [0] * 11])
CUBE = np.array(list(product(range(2), repeat=3)))


@pytest.mark.parametrize("levels", [SCREEN[:, :10], SCREEN[:, :9], np.vstack([CUBE, CUBE[:1]])])
def test_one_or_two_spare_degrees_of_freedom_find_a_large_effect_and_keep_the_risk(levels):
    random, blocks = np.random.default_rng(1), np.zeros(len(levels), int)

    def findings(effect, tables):
        responses = random.normal(size=(tables, len(levels))) + effect * levels[:, 0]
        return [found(analyse(observed(levels, response, blocks))) for response in responses]

    assert all("A" in names for names in findings(50, 30))
    assert sum(map(bool, findings(0, 300))) <= 15


def test_a_spare_degree_of_freedom_still_finds_effects_that_are_all_large():
    levels = SCREEN[:, :9]
    response = 100 * levels.sum(axis=1) + np.random.default_rng(1).normal(size=12)
    assert len(found(analyse(observed(levels, response, np.zeros(12, int))))) == 9
