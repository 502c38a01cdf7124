"""The user's own program."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import Field, field_validator

from factorbench.analysis.study import Levels, as_text
from factorbench.fields import LocalFile, Positive
from factorbench.jobs import Job, Output, Upload, json_metrics
from factorbench.workloads.base import Site, Workload


class Command(Workload):
    type: Literal["command"] = "command"
    run: str = Field(min_length=1)
    """Run by `sh`, with each level in `FACTOR_<NAME>`. Its last line of output is a JSON object of metrics,
    unless they come from `collect`, `before_stop` or the traffic."""
    files: tuple[LocalFile, ...] = ()
    """Files and folders to copy to the sensor, into the folder that `FACTORBENCH_FILES` names."""
    cwd: str | None = None
    """Where it runs. By default among its `files`."""
    timeout: Positive = 600
    """With no traffic, the seconds after which it is stopped and the trial fails."""
    become: bool = False
    """Run it as root, not as the login user."""
    ready: str | None = None
    """An extended regular expression. Sampling and traffic start when a line of its output matches."""

    CAPTURES = False
    TRACKS_FLOWS = True  # It may, and new flows do no harm to one that does not.

    @field_validator("files", mode="before")
    @classmethod
    def _one_or_many(cls, files: object) -> object:
        return [files] if isinstance(files, str) else files

    def uploads(self) -> tuple[Upload, ...]:
        return tuple(Upload(path, path.resolve().name) for path in self.files)

    def job(self, site: Site) -> Job:
        return shell_job(self.run, site, cwd=self.cwd, ready=self.ready, as_root=self.become)

    def metrics(self, output: Output, sent: Mapping[str, float]) -> dict[str, float]:
        return json_metrics(output, "the command", required=not (self.collect or self.before_stop or sent))


def factor_variable(name: str) -> str:
    return "FACTOR_" + re.sub(r"[^A-Z0-9]", "_", name.upper())


def factor_variables(levels: Levels) -> dict[str, str]:
    return {factor_variable(name): as_text(level) for name, level in levels.items()}


def shell_job(text: str, site: Site, *, cwd: str | None = None, ready: str | None = None, as_root: bool) -> Job:
    places = {
        "FACTORBENCH_FILES": site.files,
        "FACTORBENCH_SCRATCH": site.scratch,
        "FACTORBENCH_INTERFACE": site.interface,
    }
    return Job(
        ("sh", "-c", text),
        env=factor_variables(site.levels) | places,
        cwd=cwd or site.files,
        ready=ready or "",
        as_login_user=not as_root,
        is_shell=True,
    )
