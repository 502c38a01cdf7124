import re
from typing import Annotated

from pydantic import Field

from factorbench.analysis.study import Level, Levels, as_text
from factorbench.fields import as_switch
from factorbench.settings import kernel_values
from factorbench.settings.base import Parameter


class Sysctl(Parameter):
    """A kernel parameter, such as `net.core.netdev_max_backlog`."""

    WRITTEN = Annotated[str, Field(pattern=r"^[\w-]+([./][\w:@-][\w:@.-]*)+$")]
    slow = False

    def value(self, level: Level, levels: Levels) -> str:
        text = as_text(level)
        return str(int(as_switch(level))) if text in ("true", "false", "on", "off", "yes", "no") else text

    def level(self, held: str) -> Level:
        if held == "0" and re.fullmatch(r"vm.dirty_(background_)?(ratio|bytes)", self.key):
            raise ValueError("the device gives this limit in its other form, as a ratio or in bytes")
        return super().level(held)

    def holds(self, asked: str, held: str) -> bool:
        return kernel_values.same(self.key, asked, held)

    def touches(self, interface: str) -> bool:
        # A slash may stand for the dot in an interface's name.
        return f".{interface}." in f".{self.key.replace('/', '.')}."

    @property
    def path(self) -> str:
        """Under /proc/sys. As with sysctl(8), a name whose first separator is a slash keeps its dots."""
        return self.key.translate(str.maketrans("./", "/.")) if "." in self.key.partition("/")[0] else self.key

    def key_by_address(self, interface: str, address: str) -> str:
        return self.path.replace(f"/{interface}/", f"/{address}/") if f"/{interface}/" in self.path else self.key
