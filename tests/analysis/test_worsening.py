"""The one judgement of "is it worse?", against scipy's own tests, and the kinds of metric that set its margins."""

import numpy as np
import pytest
from scipy import stats

from factorbench.analysis.metric_kinds import Kind, kind_of
from factorbench.analysis.worsening import Worsening, pooled_half_width, welch_half_width
from factorbench.metrics import LEDGER, ROUTER

BEFORE, STEADIER = [10.0, 14.0, 9.0, 12.0, 15.0], [13.0, 13.5, 12.5]


@pytest.mark.parametrize(("half_width", "equal_var"), [(pooled_half_width, True), (welch_half_width, False)])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_the_bounds_are_those_of_scipys_t_tests(half_width, equal_var, scale):
    expected = stats.ttest_ind(STEADIER, BEFORE, equal_var=equal_var).confidence_interval(0.9)
    before, after = np.multiply(BEFORE, scale), np.multiply(STEADIER, scale)
    found = Worsening.between(before.mean(), after.mean(), "minimize", half_width(before, after, 0.05))
    assert (found.low / scale, found.high / scale) == pytest.approx(tuple(expected))


def test_one_new_value_gets_the_prediction_interval():
    expected = stats.t.ppf(0.975, 4) * np.std(BEFORE, ddof=1) * np.sqrt(1 + 1 / 5)
    assert pooled_half_width(BEFORE, [99], 0.025) == pytest.approx(expected)


def test_the_goal_gives_the_sign_and_rounding_is_no_difference():
    assert Worsening.between(100, 80, "maximize", 5).exceeds(14)
    assert Worsening.between(100, 80, "minimize", 5).is_within(-15)
    assert not Worsening.between(0.3, 0.1 + 0.2, "minimize").exceeds(0)


def test_each_built_in_metric_of_a_trial_has_a_kind():
    of_a_search = {"max_rules", "max_rules_upper", "max_pps_upper"}
    assert {name for name in LEDGER | ROUTER if kind_of(name) is Kind.UNKNOWN} <= of_a_search


@pytest.mark.parametrize(
    ("name", "kind"),
    [("nic_drops_pct", Kind.LOSS), ("delay_ms", Kind.LEVEL), ("latency_total", Kind.TOTAL), ("score", Kind.UNKNOWN)],
)
def test_a_name_gives_its_kind(name, kind):
    assert kind_of(name) is kind
