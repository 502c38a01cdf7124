"""What is generated from the schema: the reference and the JSON Schema."""

import pytest
import yaml
from jsonschema import Draft202012Validator
from playbook import CHECKOUT

from factorbench.commands import shipped
from factorbench.experiment import json_schema, reference

EDITOR = Draft202012Validator(json_schema.build())
GOOD = yaml.safe_load((CHECKOUT / "vars.yml").read_text())


def test_the_reference_is_current():
    assert (CHECKOUT / "docs/reference.md").read_text() == reference.markdown() + "\n", "Run `make reference`."


def test_every_key_is_explained():
    assert [line for line in reference.markdown().splitlines() if line.endswith("|  |")] == []


def test_the_schema_is_one():
    Draft202012Validator.check_schema(EDITOR.schema)


@pytest.mark.parametrize("example", [None, *shipped.EXAMPLES])
def test_examples_fit_the_schema(example):
    EDITOR.validate(yaml.safe_load(shipped.experiment_file(example).read_text()))


@pytest.mark.parametrize(
    "changed",
    [
        dict.fromkeys(EDITOR.schema["properties"], "{{ x }}"),
        {"mine": [1], "max_trials": "1e3", "workload": "none", "rate_search": True},
        {"factors": ["{{ f }}", {"name": "a", "levels": ["{{ x }}", 2], "max": "{{ y }}", "reboot": "{{ z }}"}]},
        {"limits": {"a": "{{ x }}", "b": {"max": "{{ y }}"}}, "controls": [{"swap": False}]},
        {"traffic": {"type": "tcpreplay", "pps": "inherited", "size": ["{{ x }}", 100]}},
        {"response": {"metric": "x", "goal": "minimise"}, "design": {"resolution": "IV"}},
    ],
)
def test_the_schema_accepts(changed):
    EDITOR.validate(GOOD | changed)


@pytest.mark.parametrize(
    "changed",
    [
        {"factors": [{"name": "a", "low": 1, "hihg": 2}]},
        {"workload": {"type": "tcpdmp"}},
        {"workload": {"type": "tcpdump", "runmode": "workers"}},
        {"replicates": 0},
        {"reset": "never"},
    ],
)
def test_the_schema_refuses(changed):
    assert not EDITOR.is_valid(GOOD | changed)
