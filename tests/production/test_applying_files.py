"""A second apply and an undo, on files that their owner has edited since the first."""

import subprocess

import pytest
from production.test_applying import APP, device  # noqa: F401

from factorbench.run.production.advised import Advised
from factorbench.workloads.tcpdump import Tcpdump

pytestmark = pytest.mark.slow


class App:
    def __init__(self, device):  # noqa: F811
        self.device, self.file = device, device.root / "etc/app.yml"
        device.write({"app.j2": "threads: {{ level }}"})

    def key(self, level, **more):
        self.device.apply({"config": {"path": str(self.file), "key": "threads"}, "value": level}, **more)

    def whole(self, level):
        template = str(self.device.root / "app.j2")
        self.device.apply({"config": {"path": str(self.file), "template": template}, "value": level})

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def undone(self):
        assert not self.device.step().undo()["troubles"]
        assert not (self.device.root / "state").exists()
        return self.file.read_text()


@pytest.fixture
def app(device):  # noqa: F811
    return App(device)


def test_an_undo_after_two_applies_goes_back_to_the_first_value_and_keeps_every_edit(app):
    app.key(4)
    app.edit("old", "new")
    app.key(8)
    assert "threads = 8 (was 4)" in app.device.said
    app.edit("Mine", "Ours")
    app.device.step(check=True).undo()
    assert "threads = 1 (would change from 8)" in app.device.said
    assert app.undone() == APP.replace("old", "new").replace("Mine", "Ours")
    assert "threads = 1 (was 8)" in app.device.said and not list(app.file.parent.glob("app.yml.*"))


@pytest.mark.parametrize("levels", [[1], [4], [4, 8]])
def test_a_value_that_the_owner_has_chosen_since_outlasts_the_undo(app, levels):
    app.key(levels[0])
    app.edit(f"'{levels[0]}'", "6")
    for level in levels[1:]:
        app.key(level)
    assert app.undone() == APP.replace("'1'", "6")


def test_a_second_apply_keeps_the_edits_to_a_whole_file_beside_it(app):
    app.whole(2)
    app.whole(3)
    assert "replaced whole" not in app.device.said
    app.edit("3", "5")
    app.whole(4)
    assert app.device.read("etc/app.yml.before-apply") == "threads: 5" and "app.yml.before-apply" in app.device.said
    assert app.undone() == APP and "replaced whole" not in app.device.said


def test_a_template_between_two_applies_of_a_key_is_undone_too(app):
    app.key(4)
    app.whole(2)
    app.key(8)
    assert app.undone() == APP


def test_persist_says_that_a_key_of_a_file_that_a_reboot_forgets_is_not_set_at_boot(app, monkeypatch):
    monkeypatch.setattr("factorbench.settings.config.VOLATILE", (str(app.device.root),))
    app.key(4, persist=True)
    assert "Not set at boot" in app.device.said and "'4'" in app.file.read_text()


@pytest.mark.parametrize("applied_again", [False, True])
def test_what_the_last_release_applied_is_undone(app, applied_again):
    app.edit("'1'", '"4"')
    record = "state/applied/settings/record/100"
    checksum = subprocess.check_output(["cksum"], input="4\n", text=True)
    app.device.write({record: f"\0config\0{app.file} threads\0001\0", f"{record}.kept": APP, f"{record}.sum": checksum})
    app.edit("old", "new")
    if applied_again:
        app.key(8)
    assert app.undone() == APP.replace("old", "new")


@pytest.mark.parametrize(("changes", "is_left"), [(("buffer_kib",), True), ((), False)])
def test_advice_that_is_left_to_the_user_fails_an_apply_that_has_set_the_rest(app, changes, is_left):
    advised = Advised(Tcpdump(), {"buffer_kib": 8192, "snaplen": 0}, changes)
    step = app.device.step([{"file": f"{app.device.root}/etc/mode", "value": "fast"}])
    troubles = step.apply(None, persist=False, advised=advised)["troubles"]
    assert troubles == (["pi: the advice for buffer_kib is left to you. The rest is applied."] if is_left else [])
    assert app.device.read("etc/mode") == "fast" and "buffer_kib = 8192, snaplen = 0" in app.device.said
