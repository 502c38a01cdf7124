"""The file as users type and save it, with Ansible's templates and -e."""

import textwrap

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret, VaultSecretsContext

from factorbench.errors import FactorbenchError

HEAD = "experiment: trial\nresponse: {metric: score, goal: maximize}\n"
COMMAND = "workload: {type: command, run: ./bench}\n"
FACTORS = "factors:\n  - {name: a, low: 1, high: 2}\n"
GOOD = HEAD + COMMAND + FACTORS
SECRET = VaultSecret(b"open sesame")


@pytest.mark.parametrize(
    ("workload", "doubted"),
    [
        ("{type: command, run: 'bench $FACTOR_DEPHT'}", True),
        ("{type: tcpdump, collect: 'cat counts'}\ntraffic: {type: tcpreplay, pps: 9, seconds: 1}", True),
        ("{type: command, run: 'bench $FACTOR_OTHER', files: [bench.py]}", False),
        ("{type: command, run: 'bench $FACTOR_DEPTH'}", False),
    ],
)
def test_a_factor_that_no_command_names_gets_a_warning(define, tmp_path, workload, doubted):
    (tmp_path / "bench.py").write_text("os.environ['FACTOR_DEPTH']")
    definition = define(f"{HEAD}workload: {workload}\nfactors: [{{name: depth, low: 1, high: 2}}]")
    definition.load()
    assert any("(depth): it has no target" in warning for warning in definition.warnings()) == doubted


@pytest.mark.parametrize(
    ("typed", "levels"),
    [
        ("low: off, high: on", ("off", "on")),
        ("levels: [no, yes, auto]", ("no", "yes", "auto")),
        ("low: false, high: true", (False, True)),
        ("low: 1e3, high: 1e6", (1000, 1_000_000)),
        ("low: 3E, high: 3F", ("3E", "3F")),
        ("low: 010, high: 0x10", ("010", "0x10")),
        ("levels: [1:30, 2:00]", ("1:30", "2:00")),
        ("levels: [2024-01-01, 2025-01-01]", ("2024-01-01", "2025-01-01")),
        ("levels: ['3.9', '3.10', '3.1']", ("3.9", "3.10", "3.1")),
        ("levels: [0.25, 0.50]", (0.25, 0.5)),
        ("low: '5', high: '{{ 2 * 5 }}'", (5, 10)),
        ("low: '{{ seven }}', high: 0.5", (7, 0.5)),
        ("low: '{{ padded }}', high: 1, max: 2", (0.5, 1)),
        ("file: /sys/mask, low: '0', high: '1e2'", ("0", "1e2")),
    ],
)
def test_levels_mean_what_was_typed(define, typed, levels):
    text = f"{HEAD}{COMMAND}factors:\n  - {{name: a, {typed}}}\n"
    found = define(text, seven="7", padded="0.50").load().experiment.factors[0].screened
    assert found == levels and list(map(type, found)) == list(map(type, levels))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        "---\n# A title\n\n" + GOOD.replace("\n", "  \n\n") + "...\n",
        GOOD.replace("maximize", "Maximise"),
        "# Note:\xa0pasted\n" + GOOD,
        HEAD + COMMAND + "shared: &two {low: 1, high: 5}\nfactors:\n  - {<<: *two, name: a, high: 2}\n",
        HEAD + COMMAND + "top: 2\nfactors:\n  - {name: a, low: 1, high: '{{ top }}'}\n",
        GOOD + "controls:\nlimits:\n",
    ],
)
def test_other_ways_to_save_it_give_the_same_experiment(define, text):
    definition = define(text)
    assert definition.load().identity == define(GOOD).load().identity
    assert definition.warnings() == []


def test_merged_levels_are_kept_as_typed(define):
    text = HEAD + COMMAND + "switch: &switch {low: off, high: 010}\nfactors:\n  - {<<: *switch, name: a}\n"
    assert define(text).load().experiment.factors[0].screened == ("off", "010")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no keys"),
        ("- a\n", "holds no keys"),
        (GOOD.replace("  - ", "\t- "), "line 5: not valid YAML.*Indent with spaces"),
        (GOOD.replace("  - ", "\xa0\xa0- "), "line 5 has a non-breaking space"),
        (GOOD.replace("metric: ", "metric:\xa0"), "line 2 has a non-breaking space"),
        (GOOD + "experiment: again\n", "line 6: the key 'experiment' is given twice"),
        (GOOD.replace("high: 2", "low: 2"), "line 5: the key 'low' is given twice"),
        (GOOD + "seed: {{ x }}\n", "line 6: .* must be quoted"),
        (GOOD + "---\n" + GOOD, "not valid YAML"),
        (GOOD + "replicate: 3\n", "unknown key 'replicate'. Did you mean 'replicates'"),
        (GOOD + "traffic.pps: 3\n", "'traffic.pps'.*dotted"),
        (GOOD + "seed: '{{ nowhere }}'\n", "seed: .*'nowhere' is undefined. Set it in the inventory or with -e"),
        (GOOD + "seed: '{{ 1 + }}'\n", "seed: .*Mend the template"),
        (GOOD + "seed: !secret 1\n", "vars.yml: .*!secret"),
        (GOOD + "max_trials: 0100\n", "line 6: .*0100 as 64.*"),
        (GOOD + "recovery: {wait: 010}\n", "line 6: .*010 as 8.*"),
        (GOOD + "loop: &loop [*loop]\n", "aliases expand"),
        (GOOD.replace("name: a", "name: off"), r"factors\[0\].*name: YAML read this as False.*Quote it"),
        (GOOD.replace("name: a", "name: a, file: /sys/mask"), r'factors\[0\] \(a\): low: .*Quote it: "1"'),
        (GOOD.replace("./bench", "'echo ${#X}'"), "workload: .*Put !unsafe before the value"),
        (GOOD.encode("utf-16"), "Save it as UTF-8"),
        pytest.param(GOOD + "#" * 2**20, "larger than 1 MiB", id="large"),
    ],
)
def test_refusals(define, text, message):
    with pytest.raises(FactorbenchError, match=message):
        define(text).load()


def test_unsafe_text_is_not_a_template(define):
    text = GOOD.replace("./bench", "!unsafe 'echo ${#X} {{ y }}'")
    assert define(text).load().experiment.workload.run == "echo ${#X} {{ y }}"


def test_overrides_arrive_as_text_and_win(define):
    overrides = {"replicates": "5", "alpha": "0.10", "max_trials": "1e3", "top": "8", "rate_search": "false"}
    text = GOOD.replace("high: 2", "high: '{{ top }}'") + "replicates: 2\ntop: 3\n"
    found = define(text, overrides).load().experiment
    assert (found.replicates, found.alpha, found.max_trials, found.factors[0].screened) == (5, 0.1, 1000, (1, 8))


def test_dotted_override_is_refused(define):
    with pytest.raises(FactorbenchError, match=r"-e traffic\.pps: Ansible ignores dotted names"):
        define(GOOD, {"traffic.pps": "1"})


def test_warnings(define):
    definition = define(GOOD + "colour: red\ndata_dir: /a\n", {"replicate": "2", "pps": "5"}, data_dir="/b")
    misspelt, nested, unused, hiding = definition.warnings()
    assert "Did you mean 'replicates'" in misspelt and "'pps' changes nothing" in nested
    assert "'colour' is no key" in unused and "'data_dir' hides the inventory's" in hiding


def test_measured_variables(define):
    definition = define(GOOD.replace("high: 2", "high: '{{ cpu_count }}', max: '{{ free_memory_kib // 2 }}'"))
    factor = definition.load({"cpu_count": 6, "free_memory_kib": 100}).experiment.factors[0]
    assert (factor.screened, factor.span) == ((1, 6), (1, 50))


def test_vaulted_value_reaches_the_command_but_not_the_results(define, monkeypatch):
    sealed = textwrap.indent(VaultLib().encrypt("hunter22", SECRET).decode(), "  ")
    text = GOOD.replace("./bench", "'login {{ api_token }}'") + f"api_token: !vault |\n{sealed}"
    with pytest.raises(FactorbenchError, match="--ask-vault-pass"):
        define(text).load()
    monkeypatch.setattr(VaultSecretsContext, "_current", VaultSecretsContext([("default", SECRET)]))
    loaded = define(text).load()
    assert loaded.experiment.workload.run == "login hunter22"
    assert "hunter22" not in str(loaded.public)


def test_vaulted_file(define):
    sealed = VaultLib().encrypt(GOOD, SECRET)
    with pytest.raises(FactorbenchError, match="encrypt_string"):
        define(sealed)


@pytest.mark.parametrize(
    ("template", "stored"),
    [("{{ size * 2 }}", "run 8"), ("{{ home }}", "run {{ home }}"), ("{{ my_token }}", "run {{ my_token }}")],
)
def test_a_command_is_stored_as_it_ran_unless_it_might_hold_a_secret(define, template, stored):
    text = (
        GOOD.replace("./bench", f"'run {template}'")
        + "size: 4\nhome: \"{{ lookup('env', 'HOME') }}\"\nmy_token: abcdef\n"
    )
    assert define(text).load().public["workload"]["run"] == stored


@pytest.mark.parametrize(
    ("section", "key", "text"),
    [
        ("workload", "before_stop", "workload: {type: command, run: ./bench, before_stop: COMMAND}"),
        (
            "traffic",
            "run",
            "workload: {type: command, run: ./bench, ready: up}\ntraffic: {type: command, run: COMMAND}",
        ),
        ("meter", "run", COMMAND + "meter: {run: COMMAND}"),
        ("meter", "run", COMMAND + "meter: COMMAND"),
    ],
)
def test_every_other_command_is_stored_as_typed_too(define, section, key, text):
    command = "ask {{ lookup('env', 'HOME') }}"
    assert define(HEAD + text.replace("COMMAND", f'"{command}"')).load().public[section][key] == command


def test_an_offload_that_suricata_turns_off_is_doubted_as_a_factor(define):
    sections = "workload: {type: suricata}\ntraffic: {type: tcpreplay, pps: 9, seconds: 1}\n"
    factors = "factors: [{name: gro, ethtool: features.gro, low: true, high: false}]"
    definition = define(HEAD.replace("score", "loss_pct") + sections + factors)
    definition.load()
    assert any("suricata turns that offload off" in warning for warning in definition.warnings())
