"""What a failure is taken for does not depend on how its reason is worded, except in the rows of earlier releases."""

import pytest

from factorbench.device.agent import Reply
from factorbench.jobs import Symptom, TrialFailed
from factorbench.results import older
from factorbench.run.inner.rule_searches import barrier_in


@pytest.mark.parametrize(
    ("fault", "symptom", "reason", "barrier"),
    [
        ("workload", "out_of_memory", "in any words", "memory"),
        ("workload", "not_ready", "in any words", "load_time"),
        ("sensor", "other", "in any words", "sensor"),
        ("workload", "other", "the workload did not get ready, says a rule's own message", None),
        ("generator", "out_of_memory", "tcpreplay: out of memory", None),
        ("", "", "", None),
        pytest.param("workload", "", "the workload did not get ready: loading", "load_time", id="older row"),
        pytest.param("workload", "", "the workload ended with status 1: failed to allocate", "memory", id="older row"),
    ],
)
def test_a_rule_search_knows_its_barrier_by_the_symptom(fault, symptom, reason, barrier):
    assert barrier_in({"fault": fault, "symptom": symptom, "reason": reason}) == barrier


def test_the_agent_names_its_symptom():
    with pytest.raises(TrialFailed) as raised:
        Reply(fault="setting", error="in any words", symptom="no_link").checked()
    assert raised.value.symptom is Symptom.NO_LINK


def test_an_older_run_tells_a_rounded_control_in_its_notes():
    notes = ["pi: The control 'rx' was set to 3000, and the device holds 4096.", "Something else."]
    assert older.held_controls(notes) == {"rx": ["4096"]}
