"""A killed run that had changed a user's file and the steering of packets; and a server that dies under its client."""

import os

from faults.rig import await_true, experiment, kill
from playbook import Project

ORIGINAL = b"# caf\xe9\r\n[main]\r\nworkers = 2 ; few\r\nmode='slow'"
STEERING = "cat /sys/class/net/cap0/queues/rx-*/rps_cpus"


def test_restore_puts_back_a_config_file_and_an_affinity_exactly(make_rig, tmp_path):
    rig = make_rig(1)
    project, config = Project(tmp_path, rig.lab.inventory), tmp_path / "etc/server.ini"
    config.parent.mkdir()
    config.write_bytes(ORIGINAL)
    config.chmod(0o640)
    os.chown(config, 12, 34)
    steering = rig.on("sensor1", STEERING)
    reload = f"cp {config} {tmp_path}/loaded"
    factors = [
        {"name": "workers", "config": {"path": str(config), "key": "main.workers", "reload": reload}, "levels": [8, 9]},
        {"name": "steering", "rps": True, "levels": ["0", "0-1"]},
    ]
    controls = [{"config": {"path": str(config), "key": "mode"}, "value": "fast"}]
    with project.start(experiment(f"touch {tmp_path}/began; sleep 900", factors=factors, controls=controls)) as process:
        try:
            await_true((tmp_path / "began").exists, "the first trial")
        finally:
            kill(process)
    assert b"workers = 2" not in config.read_bytes() and b"'fast'" in config.read_bytes()
    assert rig.on("sensor1", STEERING) != steering

    project.run(playbook="restore")
    stat = config.stat()
    assert (config.read_bytes(), stat.st_uid, stat.st_gid, stat.st_mode & 0o7777) == (ORIGINAL, 12, 34, 0o640)
    assert list(config.parent.iterdir()) == [config]
    assert b"workers = 2" in (tmp_path / "loaded").read_bytes()
    assert rig.on("sensor1", STEERING) == steering
    rig.assert_as_found()


def test_a_server_that_dies_is_blamed_and_not_its_client(lab, tmp_path):
    project, gone = Project(tmp_path, lab.inventory), tmp_path / "gone"
    server = f"echo up; until [ -e {gone} ]; do sleep 0.05; done; echo 'out of memory' >&2; exit 3"
    client = {"type": "command", "run": f"touch {gone}; sleep 0.5; echo 'connection refused'; exit 1", "seconds": 1}
    definition = experiment(server, factors=(), workload={"ready": "up"}, traffic=client, preflight=False, max_trials=1)
    project.run(definition, "-l", "sensor1", succeeds=False)
    host = project.host("sensor1")
    assert [(t["fault"], t["reason"]) for t in host.trials] == [
        ("workload", "the workload ended with status 3: out of memory")
    ]
    assert "connection refused" in (host.path / "output/00001.txt").read_text()
