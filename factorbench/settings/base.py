"""What a kind of setting tells the run. To add one, subclass `Parameter` and name it in `factorbench.settings`.

The bash file beside the module runs on the device, with the test interface in `$interface`. With KIND for the
entry point's name, it defines:

    get_KIND KEY                print the present value, or fail with the reason
    set_KIND KEY VALUE          take any value that get_KIND has printed, too

and where they are needed:

    can_KIND KEY VALUE          fail with the reason, before the first trial, if it cannot be set
    masked_KIND KEY             print why it has no effect while the key in `masked_by` stays as it is
    shared_KIND KEY             succeed if a network namespace shares it with its host
    files_KIND KEY              set `files` to those that it writes, so that other runs are locked out of them
    show_KIND KEY               print what `holds` is given, in place of get_KIND
    keep_KIND KEY FILE          save what get_KIND's text leaves out of the original
    put_back_KIND KEY FILE      restore it from there
    is_back_KIND KEY            succeed if it has been restored, where get_KIND's text need not be the original
    replaced_KIND KEY           set `files` to those that it replaces whole, so that their owner's edits are kept
"""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from factorbench.analysis.study import Level, Levels, as_text
from factorbench.fields import as_number, as_switch

VOLATILE = ("/sys/", "/proc/", "/dev/", "/run/", "/var/run/", "/tmp/")
"""Where a file does not outlast a reboot."""


@dataclass(frozen=True)
class Parameter:
    """One thing on a device that can be set. A subclass's docstring is its entry in the reference."""

    key: str
    """Which one among those of its kind."""
    written: Any = None
    """What the user wrote after the kind's name, where the parameter comes from an experiment."""

    WRITTEN: ClassVar[Any] = str
    """The type of what the user writes after the kind's name. With `bool` there is one to a device, as in
    `swap: true`. With None only factorbench itself sets it."""
    on_interface: ClassVar[bool] = False
    """It belongs to the test interface, and leaves the device's other ports alone."""
    needs_root: ClassVar[bool] = True
    """Otherwise root is used only where the login user is refused."""
    slow: ClassVar[bool] = True
    """Setting it may take many seconds."""
    programs: ClassVar[tuple[str, ...]] = ()
    """What must be installed on the device."""

    @classmethod
    def key_of(cls, written: Any) -> str:
        return "" if cls.WRITTEN is bool else str(written)

    @classmethod
    def scripts(cls) -> list[str]:
        """The bash files beside the modules of the kinds that it extends, and its own."""
        files = (Path(inspect.getfile(kind)).with_suffix(".bash") for kind in reversed(cls.__mro__[:-1]))
        return [file.read_text(encoding="utf-8") for file in files if file.is_file()]

    @property
    def name(self) -> str:
        """The key, for people."""
        return self.key

    @property
    def template(self) -> Path | None:
        """The file on the control host from which its value is made, out of all the set-up's levels."""
        return None

    def reads(self) -> set[str]:
        """The names that its template uses."""
        return set()

    def overlaps(self, other: "Parameter") -> bool:
        """Whether an experiment that sets both would undo one with the other."""
        return type(other) is type(self) and other.key == self.key

    @property
    def reset_between_setups(self) -> bool:
        """It is put back before each set-up. Otherwise it goes straight from one level to the next."""
        return True

    @property
    def applied_first(self) -> bool:
        """It can undo other settings, as a new ring resets a port's coalescing."""
        return False

    @property
    def applied_last(self) -> bool:
        """Other settings can undo it, as a new number of queues undoes what was set on each queue."""
        return False

    @property
    def rank(self) -> int:
        """Settings are applied from the lowest rank to the highest."""
        if self.applied_first:
            return -1
        return 1 if self.applied_last else 0

    @property
    def can_hide_loss(self) -> bool:
        """A run stops where a control of it does not take, since the trials would lose too little."""
        return False

    @property
    def masked_by(self) -> str | None:
        """Another key of its kind, whose value can keep this one from having any effect."""
        return None

    @property
    def is_users_own(self) -> bool:
        """The user put it on the device, so that its absence is a mistake even in the lab.

        Its levels are not tried before the first trial, since each may restart the user's services.
        """
        return False

    @property
    def outlasts_reboot(self) -> bool:
        """Otherwise `apply --persist` sets it again at each boot."""
        return False

    @property
    def workload_file(self) -> str:
        """Its path among the workload's `files`, where it is one of those. It then exists only during a run."""
        return ""

    @property
    def takes_text(self) -> bool:
        """A level that spells a number stays as it was typed: "10" may be a mask."""
        return False

    def value(self, level: Level, levels: Levels) -> str:
        """What the agent is to set for a level, among the set-up's `levels`. Raises ValueError for a bad one."""
        return as_text(level)

    def level(self, held: str) -> Level:
        """The level for a value that was read from the device. Raises ValueError where none stands for it."""
        return held if self.takes_text else as_number(held)

    def holds(self, asked: str, held: str) -> bool:
        """Whether a value read back is the one that was set."""
        return [as_number(word) for word in asked.split()] == [as_number(word) for word in held.split()]

    def touches(self, interface: str) -> bool:
        """Whether the key names this interface."""
        return False

    def key_by_address(self, interface: str, address: str) -> str:
        """The key with the MAC address in place of the interface's name, which can change at a reboot."""
        return self.key


def on_or_off(level: Level) -> str:
    return "on" if as_switch(level) else "off"


class Switch(Parameter):
    """A kind with one value to a device or interface, on or off."""

    WRITTEN = bool

    def value(self, level: Level, levels: Levels) -> str:
        return on_or_off(level)

    def level(self, held: str) -> Level:
        return as_switch(held)
