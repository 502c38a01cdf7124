"""A sensor as a run sees it. The preflight completes this description, and no trial changes it."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import PlainSerializer, PlainValidator

from factorbench.analysis.study import Levels
from factorbench.device.agent import Lease
from factorbench.experiment.factors import Control, Device, Factor
from factorbench.experiment.schema import Experiment
from factorbench.experiment.secrets import hide
from factorbench.experiment.wiring import Wiring
from factorbench.fields import stored
from factorbench.results.store import HostFolder
from factorbench.settings import Setting
from factorbench.traffic.base import CaptureOptions, Port

_LOCKED: set[Path] = set()
"""The pools' folders that this process has to itself."""


@dataclass(frozen=True)
class Host:
    """What the sensor said of itself when it was claimed."""

    virtual: str | None = None
    session_source: str = ""
    """The address from which its SSH session comes."""
    login_user: str = ""
    """Set only where the agent is root and the login user is not."""
    counts_cycles: bool = False
    real_port: str = ""
    """In a replay on the board, the name of the port that the veth stands in for."""
    generator_cpu: str = ""
    """In a replay on the board, the CPU that is kept for the generator, if one can be spared."""
    other_cpus: str = ""


@dataclass(frozen=True)
class Generator:
    port: Port
    options: CaptureOptions


@dataclass(frozen=True)
class Turn:
    """How other sensors can keep this one waiting."""

    port: str = ""
    """Names what it takes turns on with other sensors. Empty where it has its generator port to itself."""
    sharing: int = 1
    """How many sensors take those turns."""
    lasts_a_setup: bool = False
    """Its own tasks put a level on what is shared, so a turn is a whole set-up and not a trial."""
    at_own_pace: bool = True
    """Ansible starts each of its tasks at once: the strategy is free, and each sensor has a fork."""
    held_up_s: float = 0
    """Otherwise, how long a started workload may have to wait for the other sensors' tasks."""


def _experiment_as_json(experiment: Experiment) -> dict[str, Any]:
    return {"folder": experiment.folder, "keys": experiment.model_dump(mode="json", exclude_unset=True)}


def _experiment_from_json(entry: Mapping[str, Any]) -> Experiment:
    return Experiment.model_validate(entry["keys"], context=stored(entry["folder"]))


@dataclass(frozen=True)
class Sensor:
    name: str
    owner: str
    experiment: Annotated[Experiment, PlainValidator(_experiment_from_json), PlainSerializer(_experiment_as_json)]
    wiring: Wiring
    identity: str
    secrets: tuple[str, ...]
    folder: HostFolder = field(default_factory=lambda: HostFolder(Path()))
    leases: Mapping[Device, Lease] = field(default_factory=dict)
    host: Host = Host()
    generator: Generator | None = None
    router_port: str = ""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why it goes without a factor, by name."""
    left_out_controls: Mapping[int, str] = field(default_factory=dict)
    turn: Turn = Turn()

    @property
    def folder_name(self) -> str:
        return self.wiring.pool or self.name

    @property
    def replays_on_board(self) -> bool:
        return self.wiring.replay_on_board and self.experiment.has_traffic

    def configured_port(self, interface: str) -> str:
        """The port whose entry in the workload's configuration holds for the test interface."""
        return self.host.real_port or interface

    @property
    def facts_file(self) -> Path:
        own = self.folder.path / f"facts-{quote(self.name, safe='')}.json"
        return own if self.wiring.pool else self.folder.facts_file

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The sensors of a pool write to their folder one at a time."""
        path = self.folder.path
        if not self.wiring.pool or path in _LOCKED:
            yield
            return
        with (path / ".writing").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _LOCKED.add(path)
            try:
                yield
            finally:
                _LOCKED.remove(path)

    @property
    def lease(self) -> Lease:
        return self.leases["sensor"]

    @property
    def silence_s(self) -> float:
        return self.experiment.recovery.silence

    @property
    def effective(self) -> Experiment:
        """The experiment without the controls that this sensor does not have."""
        controls = tuple(c for index, c in enumerate(self.experiment.controls) if index not in self.left_out_controls)
        return self.experiment.model_copy(update={"controls": controls})

    @property
    def factors(self) -> list[Factor]:
        return [factor for factor in self.experiment.factors if factor.name not in self.left_out]

    @property
    def changes(self) -> list[Control | Factor]:
        return [*self.effective.controls, *self.factors]

    @property
    def baseline(self) -> Levels:
        return {factor.name: factor.screened[0] for factor in self.factors}

    def named(self, levels: Levels) -> Levels:
        """The levels, with the values of the named controls."""
        return {change.name: level for change, level in self.effective.assignments(levels) if change.name}

    def settings(self, device: Device, levels: Levels) -> list[tuple[Control | Factor, Setting]]:
        named = self.experiment.named(levels)
        return [
            (change, target.setting(level, named))
            for change, level in self.effective.assignments(levels)
            for target in change.all_targets
            if target.set_by_agent and change.device == device
        ]

    def public(self, text: str) -> str:
        """One printable line, with no secret in it."""
        return "".join(c if c.isprintable() else " " for c in hide(text, self.secrets)).strip()
