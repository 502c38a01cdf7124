"""Workloads that misbehave: one kind on each level of a factor, so that each trial has its own fault."""

import pytest
from faults.rig import Rig, experiment
from playbook import Project

PROGRAM = r"""
[ "$FACTOR_KIND" = mute ] && exec sleep 900
[ "$FACTOR_KIND" = stillborn ] && echo "no such model" >&2 && exit 3
[ "$FACTOR_KIND" = babbler ] && exec yes
[ "$FACTOR_KIND" = chatty ] && seq 300000
echo ready
case $FACTOR_KIND in
    dies) kill -SEGV $$;;
    hangs) trap '' TERM; sleep 900;;
    nonsense) printf '\377\376\033[2J\000{"score": \n'; exit;;
    nan) echo '{"score": NaN}'; exit;;
    flood) exec yes;;
    parent) sleep 900 & ;;
    daemon) (setsid sh -c 'trap "" TERM; sleep 900' </dev/null >/dev/null 2>&1 &);;
    blinds)
        jobs=$FACTORBENCH_FILES/../../jobs
        until grep -qs ^time, "$jobs/sampler/stdout"; do sleep 0.05; done
        kill -s KILL -- "-$(cut -d' ' -f1 "$jobs/sampler/pid")";;
esac
echo '{"score": 1}'
"""
REASONS = {
    "mute": "the workload did not get ready",
    "stillborn": "ended with status 3 before it was ready: no such model",
    "babbler": "printed more than 64 MiB",
    "dies": "killed by signal 11",
    "hangs": "still running at its timeout",
    "nonsense": "is not a JSON object",
    "nan": "no number for 'score'",
    "flood": "printed more than 64 MiB",
    "blinds": "the sampler",
}
HARMLESS = ("chatty", "parent", "daemon")


@pytest.fixture(scope="module")
def run(make_module_lab, tmp_path_factory):
    rig = Rig(make_module_lab(sensors=4, quotas=(100,)))
    project = Project(tmp_path_factory.mktemp("workloads"), rig.lab.inventory)
    # Only the sensors whose workload never ends by itself have short limits.
    project.set_host_variables(
        sensor1={"kinds": ["fine", "stillborn", "dies", "nan", "nonsense", "blinds"]},
        sensor2={"kinds": ["fine", *HARMLESS, "babbler", "flood"]},
        sensor3={"kinds": ["hangs", "fine"], "limit": 2},
        sensor4={"kinds": ["mute", "fine"], "wait": 2},
    )
    project.write("program.sh", PROGRAM)
    workload = {
        "files": ["program.sh"],
        "ready": "^ready$",
        "timeout": "{{ limit | default(600) }}",
        "ready_timeout": "{{ wait | default(120) }}",
    }
    factors = [{"name": "kind", "levels": "{{ kinds }}", "condition": True}]
    budget = "{{ kinds | length }}"
    output = project.run(experiment("exec sh program.sh", workload=workload, factors=factors, max_trials=budget))
    trials = [trial for sensor in rig.lab.sensors for trial in project.host(sensor).trials]
    return rig, output, {trial["kind"]: trial for trial in trials}


@pytest.mark.parametrize("kind", REASONS)
def test_each_is_a_failed_trial_with_its_reason_and_no_number(run, kind):
    trial = run[2][kind]
    assert (trial["status"], trial["score"]) == ("failed", "")
    assert REASONS[kind] in trial["reason"]
    assert trial["fault"] == ("sampler" if kind == "blinds" else "workload")


def test_much_output_children_and_daemons_do_not_fail_a_trial_and_do_not_outlive_it(run):
    rig, output, trials = run
    assert [trials[kind]["status"] for kind in HARMLESS] == ["ok"] * len(HARMLESS)
    assert "\x1b" not in output
    rig.assert_as_found()


def test_a_level_that_keeps_killing_the_workload_is_unsafe_and_never_advised(tmp_path):
    project = Project(tmp_path, {"one": {}})
    run = '[ "$FACTOR_SIZE" -lt 8 ] || kill -KILL $$; echo "{\\"score\\": $FACTOR_SIZE}"'
    project.run(experiment(run, factors=[{"name": "size", "low": 1, "high": 8, "max": 64}], replicates=3, max_rounds=1))
    host = project.host("one")
    assert [unsafe["levels"] for unsafe in host.verdict["unsafe"]] == [{"size": 8}]
    assert host.verdict["best"] == {"size": 1}
    assert "is unsafe" in host.log
    assert max(int(trial["size"]) for trial in host.trials) == 8
