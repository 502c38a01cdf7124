"""The report's chart of loss against load."""

import pytest
from report.simulated_runs import rate, simulate, soak

from factorbench.report import figures, loss_curve
from factorbench.results.record import Record

BUFFER = {"name": "buffer", "option": "buffer_kib", "low": 512, "high": 8192}
CAPACITY = {512: 40_000, 8192: 80_000}


def trial(buffer, pps):
    """Of frames of 1,250 bytes, so that 100 pps are 1 Mbit/s."""
    loss = max(0, 100 * (1 - CAPACITY[buffer] / pps))
    return {"sent": pps, "offered_pps": pps, "offered_mbps": pps / 100, "loss_pct": loss, "sustained_loss_pct": loss}


def measure(levels, noise):
    found = trial(levels["buffer"], levels.get("rate", 100_000))
    return found | {"loss_pct": found["loss_pct"] + noise.random()}


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """The chart's points by legend entry, and its dotted lines. None where there is no chart."""

    def draw(folder):
        kept = []
        monkeypatch.setattr(figures.Easel, "keep", lambda _, name, figure: kept.append(figure))
        if not loss_curve.blocks(Record.read(folder), figures.Easel(tmp_path, ["svg"])):
            return None
        [axes] = kept[0].axes
        assert "Mbit/s" in axes.get_xlabel()
        named = (line for line in axes.lines if not line.get_label().startswith("_"))
        points = {line.get_label(): {(round(x), round(y)) for x, y in line.get_xydata()} for line in named}
        return points, [line.get_xdata()[0] for line in axes.lines if line.get_linestyle() == ":"]

    return draw


def test_the_closing_searches_are_drawn_before_and_after(tmp_path, drawn):
    found = [
        rate(of, pps, 1.05 * pps, safe_pps=0.9 * pps, frame_bytes=1250)
        for of, pps in (("baseline", 4e4), ("winner", 8e4))
    ]
    folder = simulate(tmp_path / "run", measure, factors=[BUFFER], rates=found)
    for search, buffer in (("baseline", 512), ("winner", 8192)):
        for pps in (40_000, 80_000):
            folder.search_table.append({"search": search, "status": "ok", "pps": pps} | trial(buffer, pps))
    points, marks = drawn(folder)
    assert points == {
        "before: the baseline": {(400, 0), (800, 50), (1000, 60)},
        "after: the advice": {(400, 0), (800, 0), (1000, 20)},
    }
    assert marks == [360, 720]
    soak(folder, cause="heat", pps=72_000)
    assert drawn(folder) == (points, [])


def test_so_are_the_loads_of_a_condition(tmp_path, drawn):
    loads = {"name": "rate", "traffic": "pps", "levels": [80_000, 160_000]}
    points, _ = drawn(simulate(tmp_path / "run", measure, factors=[BUFFER, loads]))
    assert list(points.values()) == [{(800, 50), (1600, 75)}, {(800, 0), (1600, 50)}]


def test_one_load_makes_no_curve(tmp_path, drawn):
    assert drawn(simulate(tmp_path / "run", measure, factors=[BUFFER])) is None
