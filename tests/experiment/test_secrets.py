"""Secrets are known by where they come from, and what results store gives them back."""

import base64
import json
import textwrap

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret, VaultSecretsContext

from factorbench.errors import FactorbenchError
from factorbench.experiment.secret_names import is_secret
from factorbench.experiment.secrets import hide, hide_in_yaml

HEAD = "experiment: trial\nresponse: {metric: score, goal: maximize}\nworkload: {type: command, run: ./bench}\n"
KEY = VaultSecret(b"open sesame")
WORD = "Hunter2@x"


def sealed(text):
    return "!vault " + json.dumps(VaultLib().encrypt(text, KEY).decode())


def with_control(value, variables=""):
    return f"{HEAD}controls:\n  - name: login\n    value: {value}\n{variables}\n"


def kept(definition):
    """All that a run writes of its experiment."""
    return json.dumps(definition.load().public) + hide_in_yaml(definition.text, definition.secrets().values())


@pytest.fixture(autouse=True)
def _vault_key(monkeypatch):
    monkeypatch.setattr(VaultSecretsContext, "_current", VaultSecretsContext([("default", KEY)]))


@pytest.mark.parametrize(
    "name",
    [
        "PGPASSWORD",
        "dbPassword",
        "db-passwd",
        "MYSQL_PWD",
        "sshpass",
        "ansible_become_pass",
        "apiKey",
        "APIKEY",
        "AWS_SECRET_ACCESS_KEY",
        "authToken",
        "GITHUBTOKEN",
        "clientsecret",
        "wpa_psk",
        "credentials.user",
        "vault_anything",
        "db.pass_phrase",
        "admin_pw",
    ],
)
def test_names_of_secrets(name):
    assert is_secret(name, "abc")


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *((name, "abc", False) for name in ("bypass", "stream.bypass", "tokenizer", "passes", "keys", "env.PWD")),
        *((name, "/etc/x", False) for name in ("password_file", "tokenPath", "secrets_dir")),
        *((name, "2048", False) for name in ("max_tokens", "maxTokens", "token_limit", "min_password", "tokens")),
        ("first_pass", 2, False),
        ("use_password", "false", False),
        ("db_password", 12, True),
        ("api_token", "12345678", True),
        ("vault_pin", 1234, True),
    ],
)
def test_counts_switches_and_places_are_no_secrets(name, value, secret):
    assert is_secret(name, value) == secret


ROUTES = {
    "by name": ('"{{ PGPASSWORD }}"', f"PGPASSWORD: {WORD}", WORD),
    "encoded": ('"pg://app:{{ db_pw | urlencode }}@db"', f"db_pw: {WORD}", "Hunter2%40x"),
    "through a variable": ('"{{ url }}"', f'url: "a:{{{{ pw | b64encode }}}}"\npw: {WORD}', "SHVudGVyMkB4"),
    "decoded": ('"{{ (token | from_json).a }}"', f"token: '{json.dumps({'a': WORD})}'", WORD),
    "nested": ('"{{ db.host }}:{{ db.password }}"', f"db: {{host: h, password: {WORD}}}", WORD),
    "sealed": ('"{{ licence | upper }}"', f"licence: {sealed(WORD)}", WORD.upper()),
    "sealed in place": (sealed(WORD), "", WORD),
    "an alias": ("*word", "", WORD),
    "another host": ("\"{{ hostvars['db'].apiKey }}\"", "", WORD),
    "the environment": ("\"{{ lookup('env', 'DB_PASSWORD') }}\"", "", WORD),
    "a name that is computed": ("\"{{ lookup('vars', 'db_' ~ 'pass') }}\"", f"db_pass: {WORD}", WORD),
    "a sealed file": ("\"{{ lookup('file', inventory_dir ~ '/licence') }}\"", "", WORD),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_secret_is_used_not_stored_and_filled_in_again(define, tmp_path, monkeypatch, route):
    value, variables, shown = ROUTES[route]
    monkeypatch.setenv("DB_PASSWORD", WORD)
    monkeypatch.setattr(VaultLib, "secrets", property(lambda _: [("default", KEY)], lambda *_: None), raising=False)
    (tmp_path / "licence").write_bytes(VaultLib().encrypt(WORD, KEY))
    text = f"own_secret: &word {WORD}\n" * (route == "an alias") + with_control(value, variables)
    definition = define(text, hostvars={"localhost": {}, "db": {"apiKey": WORD}})
    loaded = definition.load()
    used, stored = loaded.experiment.controls[0].value, loaded.public["controls"][0]["value"]
    assert shown in used
    assert stored.startswith("[secret] from ")
    assert shown not in kept(definition) and WORD not in kept(definition)
    assert shown not in hide(f"cannot log in with {used}", definition.secrets().values())
    assert definition.secrecy().filled(stored) == used


def test_a_secret_too_short_to_hide_in_output_is_still_not_stored(define):
    assert "x9z" not in kept(define(with_control('"{{ password }}"', "password: x9z")))


def test_a_control_that_is_named_like_a_secret_is_one(define):
    text = HEAD + f"controls: [{{config: {{path: /etc/a.conf, key: db.password}}, value: {WORD}}}]"
    definition = define(text)
    stored = definition.load().public["controls"][0]["value"]
    assert WORD not in kept(definition)
    assert definition.secrecy().filled(stored) == WORD
    with pytest.raises(FactorbenchError, match="would not be what was measured"):
        define(text.replace("db.password", "mail.password")).secrecy().filled(stored)


def test_what_is_beside_a_secret_or_equal_to_one_is_left_alone(define):
    factors = "factors: [{name: a, levels: [2048, '{{ db.size }}', '{{ max_tokens }}']}]"
    text = f"{HEAD}{factors}\ndb: {{size: 4096, password: 2048}}\n"
    definition = define(text, {"max_tokens": "1024"})
    assert definition.load().experiment.factors[0].screened == (2048, 4096, 1024)
    assert definition.secrets() == {}
    assert definition.text == text.replace("password: 2048", 'password: "[secret]"')


def test_a_renewed_secret_is_filled_in_and_keeps_the_run_but_another_change_does_neither(define):
    text = with_control('"{{ password | urlencode }}?pool={{ pool }}"', "password: old@word\npool: 8")
    first = define(text).load()
    stored = first.public["controls"][0]["value"]
    renewed, changed = define(text, {"password": "new@word"}), define(text, {"pool": "9"})
    assert "old@word" not in kept(renewed)
    assert renewed.load().identity == first.identity != changed.load().identity
    assert renewed.secrecy().filled(stored) == "new%40word?pool=8"
    with pytest.raises(FactorbenchError, match="would not be what was measured"):
        changed.secrecy().filled(stored)
    with pytest.raises(FactorbenchError, match="'password' is undefined"):
        define(HEAD).secrecy().filled(stored)


@pytest.mark.parametrize("stored", ["[secret]", "pg://a:%5Bsecret%5D@db", base64.b64encode(b"a:[secret]").decode()])
def test_the_mask_of_an_earlier_release_is_never_taken_for_a_value(define, stored):
    with pytest.raises(FactorbenchError, match="do not say which"):
        define(HEAD).secrecy().filled(stored)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "factors: [{name: a, levels: [b, '{{ pw | lower }}']}]", r"factors\[0\].levels\[1\]: it comes from a"),
        (HEAD + "factors: [{name: a, levels: [b, '[secret] from x']}]", "holds the mask"),
        (HEAD + "controls: [{file: '/tmp/{{ pw }}', value: a}]", r"controls\[0\].file: it comes from a secret"),
        (HEAD + "seed: '{{ pw }}'", r"seed: .*\[secret\]"),
        (
            textwrap.dedent("""
                experiment: trial
                response: {metric: loss_pct, goal: minimize}
                workload: {type: tcpdump, filter: "not host {{ pw }}"}
                traffic: {type: tcpreplay, pps: 9, seconds: 1}"""),
            "workload.filter: .*`ps` would show",
        ),
    ],
)
def test_a_secret_is_refused_where_it_would_show(define, text, message):
    with pytest.raises(FactorbenchError, match=message) as refused:
        define(f"{text}\npw: {WORD}\n").load()
    assert WORD not in str(refused.value)


def test_a_number_from_an_encrypted_file_may_be_a_level_and_is_withheld_where_it_can_be(define, tmp_path):
    (tmp_path / "all.yml").write_bytes(VaultLib().encrypt("top: 2048\ncode: 48151623\nword: abcdef", KEY))
    loader = DataLoader()
    loader.set_vault_secrets([("default", KEY)])
    variables = loader.load_from_file(str(tmp_path / "all.yml"))
    text = with_control('"{{ code }}"', "factors: [{name: a, low: 1, high: '{{ top }}'}]")
    definition = define(text, **variables)
    assert definition.load().public["factors"][0]["high"] == 2048
    assert "48151623" not in kept(definition)
    assert sorted(definition.secrets().values()) == ["48151623", "abcdef"]
    with pytest.raises(FactorbenchError, match="comes from a secret"):
        define(text.replace("top", "word"), **variables).load()
