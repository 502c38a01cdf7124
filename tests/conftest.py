"""The virtual lab, for every test that needs real hosts."""

import os
import secrets
from contextlib import ExitStack, contextmanager

import pytest

from factorbench.lab import down, up


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if {"lab", "make_lab", "make_module_lab"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.lab)


@contextmanager
def lab_maker():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the virtual lab needs root")
    with ExitStack() as labs:

        def make(**options):
            options.setdefault("name", f"test-{secrets.token_hex(4)}")
            labs.callback(down, options["name"])
            return up(**options)

        yield make


@pytest.fixture(scope="session")
def lab():
    """Two sensors with the default quotas, shared by all tests: leave them as you found them."""
    with lab_maker() as make:
        yield make(sensors=2)


@pytest.fixture
def make_lab():
    """Builds labs with the options of `factorbench.lab.up`, and removes them after the test."""
    with lab_maker() as make:
        yield make


@pytest.fixture(scope="module")
def make_module_lab():
    """`make_lab` for fixtures that serve a whole module."""
    with lab_maker() as make:
        yield make
