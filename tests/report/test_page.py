import csv
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright
from report.simulated_runs import CAPTURE, FACTS, flat, helped_by_buffer, losing, rate, simulate, soak

from factorbench.commands.reports import report
from factorbench.errors import FactorbenchError
from factorbench.report.host import write_host
from factorbench.report.page import write_report
from factorbench.results.files import write_json
from factorbench.results.store import RunFolder

EDGEBENCH = Path(__file__).resolve().parents[2].parent / "shared/edgebench/suricata"
SCRIPT = "<script>alert(1)</script>"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def visit():
    """Opens a report, and fails on a console message, a dialog, an outside request or a broken image."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium: apt-get install chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:

        def open_page(path, whole=True):
            page, events = browser.new_page(offline=True), []
            for event in ("console", "pageerror", "dialog"):
                page.on(event, events.append)
            page.on("request", lambda request: request.url == path.as_uri() or events.append(request))
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
            assert page.evaluate("[...document.images].filter(image => !image.naturalWidth).length") == 0
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert page.locator("script").count() == 0
            assert events == []
            assert ("The part '" not in page.inner_text("main")) == whole
            return page

        yield open_page


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A sensor with a gain at an awkward level, a flat one, a dead one and a damaged one."""
    path = tmp_path_factory.mktemp("capture") / "run"
    factors = [{"name": "mode $x^$", "levels": ["=1+1", SCRIPT]}]
    common = {"factors": factors, "replicates": 3, "min_gain": 5, "workload": {"type": "command", "run": "true"}}
    failures = iter([f"=HYPERLINK() {SCRIPT}"])
    device = losing(lambda levels: next(failures, 20) if levels["mode $x^$"] == SCRIPT else 60)
    rates = [rate("baseline", 41000, 42800), rate("winner", 98000, None)]
    simulate(path, device, host="pi2", rates=rates, facts=FACTS | {"extra": {"nested": SCRIPT}}, **common)
    simulate(path, flat, host="pi10", facts=FACTS | {"virtual": "qemu"}, **common)
    for name in ("unreached", "unreadable"):
        folder = RunFolder(path).host(name)
        folder.path.mkdir()
        write_json(folder.frozen_file, {"identity": "x"})
        write_json(folder.status_file, {"set_aside": "connection refused"})
    folder.verdict_file.write_text("{")
    result = CliRunner().invoke(report, [str(path.parent)], catch_exceptions=False)
    assert result.output == f"{path / 'report.html'}\n"
    return path


def test_it_opens_with_a_row_for_each_sensor(run, visit):
    rows = [" ".join(row.split()) for row in visit(run / "report.html").locator(".overview tbody tr").all_inner_texts()]
    assert [row.split()[0] for row in rows] == ["pi2", "pi10", "unreached", "unreadable"]
    for text in (f"mode $x^$ = {SCRIPT}", "gain confirmed", "95% interval", "at least 98,000 pps", "warning"):
        assert text in rows[0]
    assert "no gain found" in rows[1]
    assert "virtual" in rows[1]
    assert "connection refused" in rows[2]


def test_a_sensor_has_every_part(run, visit):
    section = visit(run / "report.html").locator("section").first
    assert section.locator("h3").all_inner_texts() == [
        *("Progress by round", "Loss-free rate", "Analysis of variance, round 1", "Where the packets went"),
        *("Inside a trial", "Likely bottleneck", "Failed trials", "Keeping the settings", "Provenance"),
    ]
    assert f"=HYPERLINK() {SCRIPT}" in section.inner_text()
    assert "extra / nested" in section.inner_text()
    assert section.locator("img").count() == len(list((run / "pi2/plots").glob("*.svg")))
    assert ">A mode $x^$<" in (run / "pi2/plots/progress.svg").read_text()


def test_no_cell_of_a_table_is_a_formula(run):
    with (run / "pi2/trials.csv").open() as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_run_under_way_with_plots_for_papers(tmp_path, visit):
    folder = simulate(tmp_path, flat, stop_after=1)
    with folder.trials_table.path.open("a") as file:
        file.write("2,1,1,A,o")
    page = visit(write_report(tmp_path, formats=["pdf"]))
    assert "No verdict yet: 1 trial so far" in page.inner_text("section")
    assert (folder.path / "plots/progress.pdf").read_bytes().startswith(b"%PDF")


def test_a_sweep_flags_two_populations(tmp_path, visit):
    split = iter([5, 80] * 5)
    device = losing(lambda levels: next(split) if levels["rate"] == 20 else 30)
    simulate(tmp_path, device, factors=[{"name": "rate", "traffic": "pps", "levels": [10, 20]}], replicates=10)
    page = visit(write_report(tmp_path))
    assert "With rate = 20 the set-ups fall in two populations" in page.inner_text("section")
    assert "Best levels" not in page.inner_text(".overview")
    assert (tmp_path / "pi/plots/sweep_loss_pct.svg").exists()


def test_conditions_have_a_row_each(tmp_path, visit):
    device = losing(lambda levels: 50 if levels["rate"] == 20 and levels["buffer"] == 512 else 10)
    factors = [CAPTURE["factors"][0], {"name": "rate", "traffic": "pps", "levels": [10, 20]}]
    simulate(tmp_path, device, factors=factors, replicates=3, min_gain=5)
    page = visit(write_report(tmp_path))
    assert page.locator(".overview .state").all_inner_texts() == ["no gain found", "gain confirmed"]


@pytest.mark.skipif(not EDGEBENCH.exists(), reason="EdgeBench's measurements are not beside the checkout")
def test_edgebench_files_are_shown_by_round_and_only_read(tmp_path, monkeypatch, visit):
    before = sorted(EDGEBENCH.iterdir())
    monkeypatch.chdir(tmp_path)
    assert write_report(EDGEBENCH) == Path("report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator(".overview .state").all_inner_texts() == ["nothing measured", *["not confirmed"] * 2]
    tx2 = page.locator("section").last
    assert tx2.locator("table").first.locator("td:first-child").all_inner_texts() == ["1", "2", "3", "4"]
    assert "treatment means, A, AB are significant" in tx2.inner_text()
    assert sorted(EDGEBENCH.iterdir()) == before


def test_a_soak_that_gave_way_leads_and_an_odd_file_costs_only_its_part(tmp_path, visit):
    folder = simulate(tmp_path, helped_by_buffer, factors=CAPTURE["factors"][:1])
    soak(folder, cause="heat")
    for samples in folder.samples_file(1).parent.iterdir():
        samples.write_bytes(b'\xff"\n')
    page = visit(write_report(tmp_path), whole=False)
    assert page.inner_text(".overview .state") == "not sustained"
    assert "It gave way after 240 s, because of heat" in page.inner_text(".verdict")
    assert page.inner_text(".warnings").count("The part") == 1
    assert "'Inside a trial' is left out" in page.inner_text(".warnings")
    plot = (folder.path / "plots/soak.svg").read_text()
    assert all(label in plot for label in ("loss (%)", "temperature", "CPU clock", "gave way"))


def test_a_huge_response_costs_no_other_sensor_its_report(tmp_path, visit):
    common = {"factors": CAPTURE["factors"][:1], "stop_after": 3}
    simulate(tmp_path, lambda levels, noise: {"loss_pct": 1e302 * noise.random()}, host="huge", **common)
    simulate(tmp_path, flat, host="plain", **common)
    (simulate(tmp_path, flat, host="odd", **common).facts_file).write_text('{"cpu_count": "many", "model": 5}')
    assert "No verdict yet" in write_host(RunFolder(tmp_path).host("huge"))
    sections = visit(write_report(tmp_path), whole=False).locator("section").all_inner_texts()
    assert all("No verdict yet: 3 trials" in section for section in sections)
    assert "too large to analyse" in sections[0]
    assert "left out" not in sections[2]


def test_bad_places_get_a_message(tmp_path):
    with pytest.raises(FactorbenchError, match="not a run's folder"):
        write_report(tmp_path)
    simulate(tmp_path, flat, stop_after=0)
    with pytest.raises(FactorbenchError, match="need a place to go"):
        write_report(tmp_path, tmp_path / "experiment.json/report.html")
