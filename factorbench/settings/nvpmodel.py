from factorbench.analysis.study import Level
from factorbench.settings.base import Parameter


class Nvpmodel(Parameter):
    """A Jetson's power mode, by name or number. `max` is its MAXN or, where it has none, the most watts."""

    WRITTEN = bool

    @property
    def reset_between_setups(self) -> bool:
        return False

    @property
    def applied_first(self) -> bool:
        # It turns CPUs on and off.
        return True

    @property
    def outlasts_reboot(self) -> bool:
        return True

    def level(self, held: str) -> Level:
        return held.partition(" ")[0]

    def holds(self, asked: str, held: str) -> bool:
        """The device shows the mode's name, the word "max" for the highest, and its number."""
        return asked.upper() in held.upper().split()
