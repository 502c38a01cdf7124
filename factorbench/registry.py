"""The kinds that an experiment can name. Every one comes from an entry point, the built-in ones too."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Generic, TypeVar

from factorbench.errors import FactorbenchError

Kind = TypeVar("Kind")


@cache
def _installed() -> EntryPoints:
    return entry_points()  # type: ignore[return-value]


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


class Registry(Mapping[str, type[Kind]], Generic[Kind]):
    """The subclasses of `base` in one entry-point group, by name.

    An entry is imported only when it is looked up, so a broken one stops only the experiments that name it.
    """

    def __init__(self, group: str, base: type[Kind]) -> None:
        self.group, self._base = group, base

    @cached_property
    def _entries(self) -> dict[str, EntryPoint]:
        # Ours come first, and another package cannot take their names.
        entries: dict[str, EntryPoint] = {}
        for entry in sorted(_installed().select(group=self.group), key=lambda e: _package(e) != "factorbench"):
            entries.setdefault(entry.name, entry)
        return entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> type[Kind]:
        entry = self._entries[name]
        try:
            kind = entry.load()
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
        else:
            if isinstance(kind, type) and issubclass(kind, self._base):
                return kind
            cause = f"{entry.value} is no subclass of {self._base.__module__}.{self._base.__name__}"
        raise FactorbenchError(
            f"'{name}' comes from the package {_package(entry)}, and cannot be loaded ({cause}). "
            "Mend or remove that package."
        )

    def survey(self) -> tuple[dict[str, type[Kind]], list[str]]:
        """Every kind that loads, and a message for each that does not."""
        kinds, broken = {}, []
        for name in self:
            try:
                kinds[name] = self[name]
            except FactorbenchError as error:
                broken.append(str(error))
        return kinds, broken
