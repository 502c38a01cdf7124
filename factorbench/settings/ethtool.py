import re
from typing import Annotated

from pydantic import AfterValidator

from factorbench.analysis.study import Level, Levels, as_text
from factorbench.fields import as_switch
from factorbench.settings.base import Parameter, on_or_off

_KEY = re.compile(r"eee|hkey|(features|channels|ring|pause|coalesce)\.[a-z0-9][a-z0-9_-]*")
_SWITCH = re.compile(r"eee|(features|pause)\..*|coalesce\.(adaptive|cqe-mode)-[rt]x|ring\.([rt]x-push|tcp-data-split)")


def _known_form(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError(f"'{key}' is not of the form features.gro, channels.rx, ring.rx, pause.rx or eee.")
    return key


class Ethtool(Parameter):
    """`features.NAME`, `channels.NAME`, `ring.NAME`, `pause.NAME`, `coalesce.NAME`, `eee` or `hkey` of the test
    interface. Rings and channels also take the level `max`, and the hash key `symmetric`."""

    WRITTEN = Annotated[str, AfterValidator(_known_form)]
    on_interface = True
    programs = ("ethtool",)

    @property
    def reset_between_setups(self) -> bool:
        return not self._takes_link_down

    @property
    def applied_first(self) -> bool:
        # While coalescing is adaptive, some drivers refuse a fixed value.
        return self._takes_link_down or self.key.startswith("coalesce.adaptive")

    @property
    def can_hide_loss(self) -> bool:
        return self.key in ("pause.rx", "pause.tx")

    @property
    def masked_by(self) -> str | None:
        return "coalesce.rx-frames" if self.key == "coalesce.rx-usecs" else None

    @property
    def _takes_link_down(self) -> bool:
        return self.key.startswith(("pause.", "ring.", "channels.", "eee"))

    def value(self, level: Level, levels: Levels) -> str:
        return on_or_off(level) if _SWITCH.fullmatch(self.key) and level != "auto" else as_text(level)

    def level(self, held: str) -> Level:
        return as_switch(held) if held in ("on", "off") else super().level(held.removesuffix(" max"))

    def holds(self, asked: str, held: str) -> bool:
        """A number that is the driver's maximum is followed by the word "max"."""
        return any(Parameter.holds(self, asked, form) for form in held.split())
