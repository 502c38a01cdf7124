import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import jinja2
from jinja2.meta import find_undeclared_variables
from jinja2.sandbox import SandboxedEnvironment
from pydantic import Field, field_validator, model_validator

from factorbench.analysis.study import Level, Levels, as_text
from factorbench.editing import MAX_BYTES
from factorbench.errors import FactorbenchError
from factorbench.fields import AnyLevel, LocalFile, Section
from factorbench.settings.base import VOLATILE, Parameter

_JINJA = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, finalize=as_text)


class ConfigFile(Section):
    path: str = Field(pattern=r"^(\$FACTORBENCH_FILES)?/[^\x00-\x1f]+$")
    """The absolute path of an existing file on the device, or `$FACTORBENCH_FILES/NAME` for the sensor's copy of one
    of the workload's `files`."""
    key: str | None = None
    """A key that the file has, dotted as in `af-packet.0.threads` or `section.key`. [Config files](config-files.md)
    lists the formats."""
    template: LocalFile | None = None
    """A Jinja template for the whole file. It has each level under its name and in `levels`, and its own as `level`."""
    reload: str | None = Field(None, pattern=r"^[^\x00]+$")
    """A shell command to run after each change, and after the file is put back."""
    levels: dict[str, AnyLevel] = Field(default_factory=dict)
    """Levels for the template that no factor or control gives. A verdict's settings carry theirs here."""

    @field_validator("key")
    @classmethod
    def _dotted(cls, key: str | None) -> str | None:
        if key is None:
            return None
        key = re.sub(r"\[(\d+)\]", r".\1", key)
        if not all(re.fullmatch(r"[^\s=\[\]#]([^\x00-\x1f=\[\]#]*[^\s=\[\]#])?", part) for part in key.split(".")):
            raise ValueError(f"{key!r} is not a key. Write names with dots between, such as af-packet.0.threads.")
        return key

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.key is None) == (self.template is None):
            raise ValueError("give either 'key', for one value, or 'template', for the whole file.")
        return self


class Config(Parameter):
    """One key of a configuration file on the device, or the whole file from a template."""

    written: ConfigFile | None
    WRITTEN = ConfigFile
    needs_root = False

    @classmethod
    def key_of(cls, written: ConfigFile) -> str:
        # The record of old values has only the key, and must know how to reload.
        return (
            shlex.join([written.path, written.key or "", written.reload or ""]).removesuffix(" ''").removesuffix(" ''")
        )

    @property
    def path(self) -> str:
        return shlex.split(self.key)[0]

    @property
    def dotted(self) -> str:
        """The key in the file. Empty for a whole file."""
        return "".join(shlex.split(self.key)[1:2])

    @property
    def name(self) -> str:
        return f"{self.path} {self.dotted}" if self.dotted else self.path

    def overlaps(self, other: Parameter) -> bool:
        if not (isinstance(other, Config) and self.written and other.written):
            return False
        ours, theirs = self.written, other.written
        if ours.template and ours == theirs:
            return "level" in self.reads()
        return ours.path == theirs.path and (ours.key == theirs.key or None in (ours.key, theirs.key))

    @property
    def reset_between_setups(self) -> bool:
        # That would reload once more.
        return False

    @property
    def is_users_own(self) -> bool:
        return True

    @property
    def outlasts_reboot(self) -> bool:
        return not self.name.startswith(VOLATILE)

    @property
    def workload_file(self) -> str:
        return self.path.partition("/")[2] if self.key.startswith("'$") else ""

    @property
    def template(self) -> Path | None:
        return self.written.template if self.written else None

    @contextmanager
    def _source(self) -> Iterator[str]:
        assert self.template
        try:
            if self.template.stat().st_size > MAX_BYTES:
                raise ValueError("it is larger than 1 MiB, which is the limit")
            yield self.template.read_text(encoding="utf-8-sig")
        except (jinja2.TemplateError, OSError, ValueError, TypeError, ArithmeticError) as error:
            line = f"line {error.lineno}: " if isinstance(error, jinja2.TemplateSyntaxError) else ""
            raise FactorbenchError(
                f"template {self.template}: {line}{str(error).rstrip('.')}. Mend the template."
            ) from None

    def reads(self) -> set[str]:
        if not self.template:
            return set()
        with self._source() as source:
            return find_undeclared_variables(_JINJA.parse(source))

    def value(self, level: Level, levels: Levels) -> str:
        if not (self.written and self.template):
            if not as_text(level).isprintable():
                raise ValueError(f"{level!r} is not one line of text. For more, use a template.")
            return as_text(level)
        known = {**self.written.levels, **levels}
        with self._source() as source:
            # The agent ends the file with one newline.
            return _JINJA.from_string(source).render({"level": level, "levels": known, **known}).rstrip("\n")

    def level(self, held: str) -> Level:
        if self.template:
            raise ValueError("a whole file does not show a level")
        level = {"true": True, "false": False}.get(held, super().level(held))
        # The baseline must leave the file as it is, so 1e6 is not 1000000.
        return level if as_text(level) == held else held

    def holds(self, asked: str, held: str) -> bool:
        return asked == held
