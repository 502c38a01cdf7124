"""The manual's links lead somewhere, and its experiments are ones that `factorbench plan` takes."""

import re
import subprocess

import pytest
import yaml
from playbook import CHECKOUT, PROGRAMS

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# A page may show only a part of an experiment. This is the rest.
REST = {
    "experiment": "manual",
    "workload": {"type": "suricata"},
    "traffic": {"type": "tcpreplay", "pps": 1000, "seconds": 10},
    "response": {"metric": "sustained_loss_pct", "goal": "minimize"},
}
KEYS = {*REST, "factors", "controls", "limits", "soak", "rate_search", "rule_search", "meter"}
INVENTORY = {"sensors": {"hosts": {"pi4": {"capture_interface": "eth0", "send_interface": "eth1"}}}}
INVENTORY["sensors"]["vars"] = {"line_pps_limit": 150_000, "db_password": "correct horse"}
INVENTORY["ungrouped"] = {"hosts": {"generator": {}}}


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def experiments():
    for page in PAGES:
        for number, text in enumerate(re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()), start=1):
            shown = yaml.safe_load(text)
            if isinstance(shown, list) and all("name" in entry for entry in shown):
                shown = {"factors": shown}
            if isinstance(shown, dict) and shown.keys() & KEYS:
                yield pytest.param(REST | shown, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (CHECKOUT / "README.md").read_text()))
    assert linked == {page.name for page in CHECKOUT.glob("docs/*.md")}


@pytest.mark.slow
@pytest.mark.parametrize("experiment", list(experiments()))
def test_plan_takes_every_experiment(tmp_path, experiment):
    text = yaml.safe_dump(experiment)
    (tmp_path / "vars.yml").write_text(text)
    (tmp_path / "inventory.yml").write_text(yaml.safe_dump(INVENTORY))
    for name in re.findall(r"[\w.]+\.(?:sh|tar|j2)\b", text):
        (tmp_path / name).write_text("{{ level }}")
    done = subprocess.run([PROGRAMS / "factorbench", "plan"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Estimated time" in done.stdout) == (0, True), done.stderr
