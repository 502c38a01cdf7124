"""Each outcome's headline says what was measured and what to do next."""

import pytest
from playbook import Project
from report.simulated_runs import CAPTURE, helped_by_buffer, losing, rate, simulate, soak

from factorbench.report.host import write_host

BUFFER = CAPTURE["factors"][:1]
# By outcome: the loss at the low and at the high level, the temperature, and what the headline must say.
DEVICES = {
    "gain": ("60", "20", 50, "Gain confirmed: loss_pct (%) falls from 60", "Next: apply"),
    "no_gain": ("20", "60", 50, "No gain found: keep the baseline", "Next: keep the settings"),
    "inconclusive": ("null", "20", 50, "Cannot tell: no trial of the baseline", "Next: choose baseline levels"),
    "limits_unmet": ("60", "20", 90, "Limits not met: no setting", "Next: set a looser limit"),
    "load_too_light": ("0", "0", 50, "Load too light: loss_pct (%) is 0", "Next: run it with more load"),
    "nothing_processed": ("100", "100", 50, "Nothing was processed", "Next: read the workload's output"),
}


@pytest.mark.slow
def test_each_outcome_reaches_the_terminal_the_log_and_the_report(tmp_path):
    hosts = {name: {"losses": f"{low} {high}", "warmth": heat} for name, (low, high, heat, *_) in DEVICES.items()}
    project = Project(tmp_path, hosts)
    run = """set -- {{ losses }}; shift $FACTOR_MODE; [ $1 != null ] && echo '{"heat":{{ warmth }},"loss_pct":'$1'}'"""
    output = project.run(
        {
            "experiment": "outcomes",
            "workload": {"type": "command", "run": run},
            "response": {"metric": "loss_pct", "goal": "minimize"},
            "factors": [{"name": "mode", "levels": [0, 1]}],
            "limits": {"heat": {"max": 80}},
            "replicates": 2,
            "max_rounds": 1,
            "max_trials": 12,
            "min_gain": 1,
        }
    )
    page = (project.runs[0] / "report.html").read_text().replace("&#39;", "'")
    for name, (*_, finding, step) in DEVICES.items():
        assert project.host(name).verdict["outcome"] == name
        assert f"{name}: {finding}" in output
        for text in (output, project.host(name).log, page):
            assert all(part in text for part in (finding, f"Measured on {name} with no traffic, in trials of", step))


def test_a_candidate_that_may_be_better_is_not_called_no_gain(tmp_path):
    losses = iter([5, 40] * 20)
    headline = write_host(
        simulate(tmp_path, losing(lambda at: next(losses) if at["buffer"] == 512 else 3), factors=BUFFER, max_trials=10)
    )
    assert headline.startswith("pi: Cannot tell: the trials neither show a gain nor rule one out.")
    assert "The best candidate, buffer = 8192, is not advised." in headline
    assert "Next: give it more trials (run --extend TRIALS)" in headline


@pytest.mark.parametrize(
    ("changed", "load"),
    [
        ({"traffic": {"type": "tcpreplay", "mbps": 80, "seconds": 0.5}}, "at 100,000 pps (80 Mbit/s), in trials"),
        ({"traffic": {"type": "tcpreplay", "pcap": "/srv/day.pcap"}}, "at 100,000 pps, in trials of 1 s"),
        ({"factors": [{"name": "rate", "traffic": "pps", "levels": [10, 2000]}]}, "at 10 to 2,000 pps, in trials of 1"),
    ],
)
def test_the_load_is_as_asked_for_or_else_as_measured(tmp_path, changed, load):
    folder = simulate(tmp_path, losing(lambda levels: 30), **{"factors": BUFFER} | changed)
    assert f"Measured on pi {load}" in write_host(folder).splitlines()[0]


def buffered(losses, hidden=40):
    """It gets through 60,000 of 100,000 pps, whatever its buffer."""

    def measure(levels, noise):
        loss = losses[levels["buffer"] != 512]
        lasting = {"sustained_loss_pct": max(loss, hidden) + noise.random() / 100, "processed_pps": 60_000}
        return {"loss_pct": loss, "offered_pps": 1e5, "backlog_packets": 1000 * (40 - loss), **lasting}

    return measure


@pytest.mark.parametrize(("loss", "burst"), [(10, "about 0.75 s"), (0, "at least 1.0 s")])
def test_a_gain_that_rests_on_a_backlog_is_called_that(tmp_path, loss, burst):
    first, *_, step = write_host(simulate(tmp_path, buffered((40, loss)), factors=BUFFER)).splitlines()
    assert first.startswith("pi: Gain rests on a backlog: at the baseline it loses 40.0% of packets at 100,000 pps")
    assert f"absorbs a burst of {burst} at this rate; the sustained loss is 40.0%, against 40.0% at the base" in first
    assert "sustained_loss_pct" in step


def test_a_gain_that_lasts_is_not(tmp_path):
    headline = write_host(simulate(tmp_path, buffered((40, 10), hidden=11), factors=BUFFER))
    assert headline.startswith("pi: Gain confirmed")
    assert "backlog" not in headline


def test_a_load_that_only_the_buffer_makes_light_is_not_called_light(tmp_path):
    headline = write_host(simulate(tmp_path, buffered((0, 0)), factors=BUFFER))
    assert headline.startswith("pi: Trials too short")
    assert "the sustained loss is 40.0%." in headline


@pytest.mark.parametrize(
    ("found", "opening", "later"),
    [
        ({}, "Gain confirmed", "The result held through a soak of 600 s: loss_pct (%) was 20.0, where"),
        ({"held": None, "reason": "the generator fell short"}, "Gain confirmed", "could not be made, so only short"),
        ({"cause": "disk", "score": None}, "Not sustained: a soak of 600 s failed. It gave way", "Next: write less"),
        (
            {"cause": "heat"},
            "Not sustained: in a soak of 600 s, loss_pct (%) was 38.0, where the short trials promised 20.1. "
            "It gave way after 240 s, because of heat. The clock fell to 600 MHz. Measured on pi at 100,000 pps",
            "Next: cool the board",
        ),
    ],
)
def test_a_soak_that_fails_changes_the_headline(tmp_path, found, opening, later):
    soak(folder := simulate(tmp_path, helped_by_buffer, factors=BUFFER), **found)
    headline = write_host(folder)
    assert headline.startswith(f"pi: {opening}")
    assert later in headline
    assert opening in " ".join((folder.path / "final.log").read_text().split())


def test_the_safe_rate_comes_before_the_bounds(tmp_path):
    rates = [rate("baseline", 41000, 42800, safe_pps=36000), rate("winner", 98000, None, safe_pps=None)]
    assert (
        "Loss-free rate to plan on: 36,000 pps (measured: 41,000 to 42,800 pps) for the baseline; "
        "at least 98,000 pps for the winner."
    ) in write_host(simulate(tmp_path, helped_by_buffer, factors=BUFFER, rates=rates))


@pytest.mark.parametrize(
    ("upper", "told", "step"),
    [
        (None, "at least 100,000 pps", "It held all that was sent"),
        (104_000, "100,000 pps (measured: 100,000 to 104,000 pps)", "traffic.pps above 104,000"),
    ],
)
def test_a_light_load_whose_rate_was_searched_names_no_winner_and_asks_for_no_search(tmp_path, upper, told, step):
    rates = [rate(of, 100_000, upper, safe_pps=100_000) for of in ("baseline", "winner")]
    folder = simulate(tmp_path, lambda levels, noise: {"loss_pct": 0}, factors=BUFFER, rates=rates)
    first, *_, found, last = write_host(folder).splitlines()
    assert first.startswith("pi: Load too light")
    assert found == f"  Loss-free rate to plan on: {told} for the baseline."
    assert step in last and "rate_search" not in last
    assert "How to apply\n============\nNothing better was found" in (folder.path / "final.log").read_text()


@pytest.mark.parametrize(("safe_pps", "stands"), [(100_000, False), (60_000, True)])
def test_a_rate_at_which_the_soak_failed_is_not_one_to_plan_on(tmp_path, safe_pps, stands):
    rates = [rate("baseline", 41_000, 42_800, safe_pps=36_000), rate("winner", 110_000, 115_000, safe_pps=safe_pps)]
    soak(folder := simulate(tmp_path, helped_by_buffer, factors=BUFFER, rates=rates), cause="heat")
    headline = write_host(folder)
    assert ("rate to plan on" in headline, "Do not plan on it" in headline) == (stands, not stands)


def test_an_edited_table_changes_no_result_and_is_named(tmp_path):
    folder = simulate(tmp_path, helped_by_buffer, factors=BUFFER)
    finding, table = write_host(folder).splitlines()[0], folder.trials_table.path
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-2]))
    assert write_host(folder).splitlines()[0] == finding
    assert "kept as trials.edited-1.csv" in " ".join((folder.path / "final.log").read_text().split())
