"""Find the stored result that `inherit` names."""

from pathlib import Path

from factorbench.experiment.inheritance import Earlier
from factorbench.results.files import read_json
from factorbench.results.store import runs_of


def newest_result(experiment_folder: Path, host: str) -> Earlier | None:
    for run in runs_of(experiment_folder):
        folder = next((pool for pool in run.hosts() if host in pool.sensors), run.host(host))
        if folder.verdict_file.exists() and (experiment := folder.experiment()):
            left_out = read_json(folder.frozen_file)["left_out_controls"]
            return Earlier(experiment, read_json(folder.verdict_file), left_out)
    return None
