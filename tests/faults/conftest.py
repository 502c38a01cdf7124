import signal

import pytest
from faults.rig import Rig


@pytest.fixture
def make_rig(make_lab):
    """No quota slows its sensors."""
    return lambda sensors: Rig(make_lab(sensors=sensors, quotas=(100,)))


@pytest.fixture
def ctrl_c():
    """A shell ignores Ctrl-C for what it starts in the background, and a playbook would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
