"""A variable means what its author typed, wherever it comes from."""

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader

from factorbench.errors import FactorbenchError

HEAD = "experiment: trial\nresponse: {metric: score, goal: maximize}\nworkload: {type: command, run: ./bench}\n"


def value_of(define, template, variables="", **overrides):
    text = f'{HEAD}controls: [{{name: a, value: "{template}"}}]\n{variables}\n'
    return define(text, overrides).load().experiment.controls[0].value


@pytest.mark.parametrize(
    ("template", "rate", "value"),
    [
        ("{{ rate * 2 }}", "1000", 2000),
        ("{{ 2 * rate }}", "1e3", 2000),
        ("{{ rate * 2 }}", "0.50", 1),
        ("{{ rate + rate }}", "5", 10),
        ("{{ rate // 2 + 1 }}", "10", 6),
        ("{{ (rate | default(7)) * 2 }}", "10", 20),
        ("{{ twice * 2 }}", "10", 40),
        ("{{ same * 2 }}", "10", 20),
        ("{{ [rate, nine] | max }}", "10", 10),
        ("{{ 'one' if rate == 1 else 'more' }}", "1", "one"),
        ("{{ 'one' if rate == '1' else 'more' }}", "1", "one"),
        ("{{ rate + 'k' }}", "10", "10k"),
        ("{{ '-' * rate }}", "2", "--"),
        ("{{ rate }}", "010", "010"),
        ("{{ 'full' if rate else 'short' }}", "false", "short"),
        ("{% if not rate %}short{% else %}full{% endif %}", "No", "short"),
    ],
)
def test_what_e_gives_is_a_number_or_a_switch_where_it_is_used_as_one(define, template, rate, value):
    variables = 'twice: "{{ rate * 2 }}"\nsame: "{{ rate }}"'
    assert value_of(define, template, variables, rate=rate, nine="9") == value


@pytest.mark.parametrize(
    ("template", "variables", "value"),
    [
        ("python{{ v }}", "v: 3.10", "python3.10"),
        ("{{ v | quote }}", "v: 1:30", "1:30"),
        ("{{ v }}", "v: off", "off"),
        ("{{ v.mask }}", "v: {mask: 0x10}", "0x10"),
        ("{{ v * 2 }}", "v: 1.50", 3),
        ("{{ 1 if v else 2 }}", "v: off", 2),
        ("{{ 1 if w else 2 }}", 'v: off\nw: "{{ v }}"', 2),
    ],
)
def test_a_variable_that_is_only_printed_keeps_its_spelling(define, template, variables, value):
    assert value_of(define, template, variables) == value


@pytest.mark.parametrize(
    ("typed", "levels"),
    [
        ("levels: [3.9, 3.10]", ("3.9", "3.10")),
        ("low: 3.10, high: 3.11", ("3.10", "3.11")),
        ("levels: [3.1, 3.10]", ("3.1", "3.10")),
        ("levels: [0.9, 0.10]", ("0.9", "0.10")),
        ("levels: '{{ versions }}'", ("1.9", "1.20")),
        ("low: 1.50, high: 2.50, max: 4", ("1.5", "2.5")),
    ],
)
def test_a_version_keeps_its_last_zero(define, typed, levels):
    text = f"{HEAD}factors: [{{name: a, {typed}}}]\nversions: [1.9, 1.20]"
    assert tuple(map(str, define(text).load().experiment.factors[0].screened)) == levels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factors: [{name: a, levels: [1,500, 2,000]}]", "line 4: YAML reads 1,500 as two values"),
        ("seed: \"{{ lookup('env', 'RATE') * 2 }}\"", r"seed: a lookup gives a text.*\| int"),
    ],
)
def test_what_cannot_mean_what_was_typed_is_refused(define, text, message):
    with pytest.raises(FactorbenchError, match=message):
        define(HEAD + text).load()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hosts.ini", 'pi cpus="0,1" python=3.10 sizes="[1, 2]" rate=1.50 mask=0x10'),
        ("hosts.ini", "pi\n[all:vars]\ncpus = 0,1\npython=3.10\nsizes=[1, 2]\nrate=1.50\nmask=0x10"),
        ("hosts.yml", "all: {hosts: {pi: {cpus: '0,1', python: 3.10, sizes: [1, 2], rate: 1.50, mask: 0x10}}}"),
    ],
)
def test_an_inventorys_values_keep_their_spelling_too(define, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    variables = InventoryManager(DataLoader(), [str(tmp_path / name)])
    variables = variables.groups["all"].get_vars() | variables.get_host("pi").vars
    template = "{{ cpus }} {{ python }} {{ sizes | last }} {{ rate * 2 }} {{ mask }}"
    experiment = define(f'{HEAD}controls: [{{name: a, value: "{template}"}}]', **variables).load().experiment
    assert experiment.controls[0].value == "0,1 3.10 2 3.0 0x10"
