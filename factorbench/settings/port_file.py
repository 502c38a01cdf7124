from typing import Annotated

from pydantic import Field

from factorbench.analysis.study import Level, Levels, as_text
from factorbench.settings.base import Parameter


class PortFile(Parameter):
    """A file in the test interface's own folder of sysfs, such as `threaded`. Files that act only together are named
    with spaces between, and so are their values in each level."""

    WRITTEN = Annotated[str, Field(pattern=r"^\w+( \w+)*$")]
    on_interface = True
    slow = False

    def value(self, level: Level, levels: Levels) -> str:
        values = as_text(int(level) if isinstance(level, bool) else level).split()
        if len(values) != len(self.key.split()):
            raise ValueError(f"{as_text(level)!r} is not one value for each of: {self.key}.")
        return " ".join(values)
