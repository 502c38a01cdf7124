import fnmatch
import re
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from factorbench.analysis.study import Level
from factorbench.settings import kernel_values
from factorbench.settings.base import VOLATILE, Parameter

_DIFFERING = "files that differ: "
_INTERFACE_FOLDERS = ("net", "conf", "neigh")


class File(Parameter):
    """The absolute path of an existing file on the device. The level becomes its content. With `*`, `?` or `[]`
    in it, every file that matches."""

    WRITTEN = Annotated[str, Field(pattern=r"^/")]
    needs_root = False
    slow = False

    @property
    def applied_last(self) -> bool:
        # Another factor can change which files a pattern matches, as with queues.
        return bool(re.search(r"[*?[]", self.key))

    @property
    def reset_between_setups(self) -> bool:
        return not self.applied_last

    @property
    def is_users_own(self) -> bool:
        return not self.key.startswith(("/sys/", "/proc/"))

    @property
    def outlasts_reboot(self) -> bool:
        return not self.key.startswith(VOLATILE)

    @property
    def takes_text(self) -> bool:
        return True

    def level(self, held: str) -> Level:
        if held.startswith(_DIFFERING):
            raise ValueError("the files that it matches differ, so it needs a 'low'")
        return held

    def holds(self, asked: str, held: str) -> bool:
        return kernel_values.same(self.key, asked, held)

    def touches(self, interface: str) -> bool:
        named = f".{interface}." in f".{self.key.replace('/', '.')}."
        steps = pairwise(PurePosixPath(self.key.replace("[^", "[!")).parts)
        return named or (
            not self.is_users_own
            and any(
                fnmatch.fnmatchcase(interface, name) and fnmatch.filter(_INTERFACE_FOLDERS, above)
                for above, name in steps
            )
        )

    def key_by_address(self, interface: str, address: str) -> str:
        return self.key if self.is_users_own else self.key.replace(f"/{interface}/", f"/{address}/")
