import itertools

import pytest
from click.testing import CliRunner
from report.simulated_runs import CAPTURE, FACTS, helped_by_buffer, losing, rate, simulate

from factorbench.commands.reports import compare
from factorbench.errors import Exit, FactorbenchError

BUFFER = CAPTURE["factors"][:1]
worse_when_tuned = losing(lambda levels: 60 if levels["buffer"] == 512 else 26)


@pytest.fixture
def run(tmp_path):
    def make(name, device=helped_by_buffer, **options):
        simulate(tmp_path / name, device, **{"factors": BUFFER, "replicates": 3, "seed": name} | options)
        return tmp_path / name

    return make


def compared(*arguments):
    result = CliRunner().invoke(compare, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


def test_the_same_device_twice_is_no_regression(run):
    status, text = compared(run("a"), run("b", facts=FACTS | {"kernel": "6.12.1"}))
    assert status == Exit.OK
    assert text.count("no difference shown") == 2
    assert "97.5% interval" in text
    assert "kernel: 6.6.0 in A; 6.12.1 in B." in text


def test_a_regression_must_exceed_the_tolerance_and_have_the_right_direction(run):
    old, new = run("a"), run("b", worse_when_tuned)
    status, text = compared(old, new)
    assert (status, text.count("REGRESSION")) == (Exit.REGRESSION, 1)
    assert compared(old, new, "--tolerance", "10%")[0] == Exit.REGRESSION
    assert compared(old, new, "--tolerance", "10")[0] == Exit.OK
    assert compared(old, new, "--tolerance", "50%")[0] == Exit.OK
    assert compared(new, old)[0] == Exit.OK
    assert compared(old, new, "--tolerance", "nan")[0] == Exit.BAD_INPUT


def test_less_of_what_is_maximised_is_the_regression(run):
    response = {"metric": "processed", "goal": "maximize"}
    old, new = run("a", response=response), run("b", worse_when_tuned, response=response)
    assert (compared(old, new)[0], compared(new, old)[0]) == (Exit.REGRESSION, Exit.OK)


def test_only_the_confirmation_counts(run):
    made = iter(range(1000))
    unlucky_screening = losing(lambda levels: (60 if levels["buffer"] == 512 else 20) + 30 * (next(made) < 6))
    assert compared(run("a"), run("b", unlucky_screening))[1].count("no difference shown") == 2


@pytest.mark.parametrize(
    ("later", "status"),
    [((30_000, 31_000), Exit.REGRESSION), ((39_000, 40_500), Exit.OK), ((10_000, None), Exit.OK)],
)
def test_a_rate_regresses_when_its_bounds_lie_wholly_below(run, later, status):
    old, new = run("a", rates=[rate("baseline", 40_000, 42_000)]), run("b", rates=[rate("baseline", *later)])
    assert compared(old, new)[0] == status


RAN_OUT = "The 6 trials ran out before the bounds were settled: raise rate_search.max_trials."


@pytest.mark.parametrize(
    ("later", "why"),
    [
        (rate("baseline", 20_000, 30_000, explanation=RAN_OUT), "the search in B stopped short"),
        (rate("baseline", None, 30_000, validated=False), "the search in B stopped short"),
        (rate("baseline", None, None, validated=False), "the search in B stopped short"),
        (rate("baseline", 10_000, None), "the generator or the line was the limit"),
    ],
)
def test_a_search_with_no_sure_upper_bound_cannot_tell(run, later, why):
    status, text = compared(run("a", rates=[rate("baseline", 40_000, 42_000)]), run("b", rates=[later]))
    assert status == Exit.OK
    assert f"cannot tell: {why}" in text
    assert "The runs cannot tell in 1" in text


def test_what_a_search_held_before_it_ran_out_still_counts(run):
    old = run("a", rates=[rate("baseline", 40_000, 90_000, explanation=RAN_OUT)])
    assert compared(old, run("b", rates=[rate("baseline", 20_000, 21_000)]))[0] == Exit.REGRESSION


@pytest.mark.parametrize(("upper", "status"), [(21_000, Exit.REGRESSION), (80_000, Exit.OK), (None, Exit.OK)])
def test_a_searched_response_regresses_only_if_its_upper_bounds_do(run, upper, status):
    def holding(lower, upper):
        return lambda levels, noise: {"max_pps": lower + noise.random()} | ({"max_pps_upper": upper} if upper else {})

    options = {"response": {"metric": "max_pps", "goal": "maximize"}}
    options["factors"] = [{"name": "size", "traffic": "size", "levels": [64, 128]}]
    found, text = compared(run("a", holding(40_000, 42_000), **options), run("b", holding(20_000, upper), **options))
    assert (found, "cannot tell" in text) == (status, status == Exit.OK)


def test_an_inconclusive_run_is_no_regression_unless_its_candidate_is_worse_too(run):
    def erratic(levels, noise):
        return {"loss_pct": 60 + noise.gauss(0, 1) if levels["buffer"] == 512 else next(swings)}

    swings = itertools.chain([20] * 3, itertools.cycle([1, 99]))
    old = run("a")
    status, text = compared(old, run("b", erratic, max_trials=14))
    assert (status, "cannot tell: B was inconclusive" in text) == (Exit.OK, True)
    assert compared(old, run("c", losing(lambda levels: 60)))[0] == Exit.REGRESSION


def test_two_runs_that_lose_nothing_cannot_tell(run):
    status, text = compared(*(run(name, losing(lambda levels: -99)) for name in "ab"))
    assert (status, "cannot tell: the load is too light" in text) == (Exit.OK, True)


def test_sweeps_are_compared_cell_by_cell(run):
    factors = [{"name": "rate", "traffic": "pps", "levels": [10, 20]}]
    old = run("a", losing(lambda levels: 20), factors=factors, replicates=5)
    new = run("b", losing(lambda levels: 2 * levels["rate"]), factors=factors, replicates=5)
    status, text = compared(old, new)
    assert status == Exit.REGRESSION
    assert "no difference shown rate = 20" in text


def test_sensors_are_matched_by_name_as_the_only_ones_or_as_told(run):
    old, new = run("a", host="pi4"), run("b", host="pi5")
    assert "pi4 (A) and pi5 (B)" in compared(old, new)[1]
    run("b", worse_when_tuned, host="tx2")
    with pytest.raises(FactorbenchError, match="--hosts A:B"):
        compared(old, new)
    with pytest.raises(FactorbenchError, match="RUN_B has pi5, tx2"):
        compared(old, new, "--hosts", "pi4:nano")
    assert compared(old, new, "--hosts", "pi4:tx2")[0] == Exit.REGRESSION
    run("b", host="pi4")
    assert "Only in B, and not compared: pi5, tx2." in compared(old, new)[1]


def test_two_boards_are_ranked_and_the_slower_is_no_regression(run):
    def board(pps, price):
        def measure(levels, noise):
            rate = pps * (1 if levels["buffer"] == 512 else 2) + noise.gauss(0, 100)
            return {"processed_pps": rate, "price_usd": price, "processed_pps_per_price_usd": rate / price}

        return measure

    response = {"metric": "processed_pps", "per": "price_usd", "goal": "maximize"}
    fast = run("a", board(90_000, 600), host="agx", response=response)
    cheap = run("b", board(30_000, 60), host="pi4", response=response)
    for runs, hosts in (((fast, cheap), "agx:pi4"), ((cheap, fast), "pi4:agx")):
        status, text = compared(*runs, "--hosts", hosts)
        assert status == Exit.OK
        assert text.endswith("by processed_pps_per_price_usd: pi4 is ahead.")
        assert "regression" not in text.lower().partition("(b)")[2]
        assert "advice: processed_pps" in text

    run("c", host="pi5")
    both = run("c", worse_when_tuned, host="pi3")
    status, text = compared(both, both, "--hosts", "pi5:pi3")
    assert (status, text[-26:]) == (Exit.OK, "by loss_pct: pi5 is ahead.")


def test_refusals(run, tmp_path):
    old = run("a")
    with pytest.raises(FactorbenchError, match="same response"):
        compared(old, run("b", response={"metric": "kernel_drops", "goal": "minimize"}))
    with pytest.raises(FactorbenchError, match="no verdict"):
        compared(old, run("c", stop_after=3))
    with pytest.raises(FactorbenchError, match="not a run's folder"):
        compared(old, old / "pi/samples")
