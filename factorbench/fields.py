"""The building blocks of the experiment file's sections, tolerant of how YAML and Ansible deliver values."""

import difflib
import math
import os
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from factorbench.analysis.study import Level, as_text

# "010" and "1.10" are left out: as numbers they would lose what the user typed.
NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,19})((\.\d*[1-9]|\.0)?|(\.\d+)?[eE][-+]?\d{1,2})")
_DECIMAL = re.compile(r"[-+]?\d*\.\d+")
_LARGEST = 2**64
_SWITCH = {"on": True, "yes": True, "true": True, "1": True, "off": False, "no": False, "false": False, "0": False}
_MAX_CPUS = 8192


def stored(folder: str = "") -> Mapping[str, Any]:
    """The validation context of an experiment read back from results, whose files and plug-ins may be long gone."""
    return {"folder": folder, "stored": True}


STORED = stored()


def is_stored(info: ValidationInfo) -> bool:
    return bool((info.context or {}).get("stored"))


def as_number(value: Any) -> Any:
    """The number that a text such as "5" or "1e6" spells; anything else unchanged."""
    if not (isinstance(value, str) and NUMBER.fullmatch(value.strip())):
        return value
    if value.strip().lstrip("+-").isdigit():
        return int(value)
    number = float(value)
    return int(number) if number.is_integer() and "e" in value.lower() else number


def as_quantity(value: Any) -> Any:
    """`as_number` where nothing but a number can be meant, so that "0.50" is one too."""
    return float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value.strip()) else as_number(value)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_switch(level: Level) -> bool:
    try:
        return _SWITCH[as_text(level).lower()]
    except KeyError:
        raise ValueError(f"{level!r} is neither on nor off. Write true or false.") from None


def as_tolerance(text: str) -> tuple[float, float]:
    """As an amount and a share. Raises ValueError for a text that is neither."""
    value = as_number(text.strip().removesuffix("%"))
    if not is_number(value) or value < 0:
        raise ValueError(f"{text!r} will not do. Give a share such as 5%, or an amount such as 0.5.")
    return (0, value / 100) if "%" in text else (value, 0)


def members(text: str, limit: int = _MAX_CPUS) -> frozenset[int]:
    """The numbers in a list such as "0,2-3". Raises ValueError for any other text."""
    found: set[int] = set()
    for part in text.split(",") if text.strip() else ():
        match = re.fullmatch(r"\s*(0|[1-9][0-9]{0,4})\s*(?:-\s*([0-9]{1,5})\s*)?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < limit:
            raise ValueError(f'{text!r} is not a list of CPUs. Write one such as "0,2-3", in quotes, and no mask.')
        found.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return frozenset(found)


def as_cpu_list(level: object) -> str:
    """A list of CPUs as the kernel spells it, so that "1,0" and "0-1" are one text."""
    cpus = sorted(members(",".join(map(str, level)) if isinstance(level, list) else as_text(level)))
    if not cpus:
        raise ValueError('it names no CPU. Write a list such as "0,2-3".')
    runs = ([cpu for _, cpu in run] for _, run in groupby(enumerate(cpus), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = sorted(known)
    near = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Use one of: {', '.join(choices)}."


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, but YAML read it as {as_text(value)}.")
    if is_number(number := as_quantity(value)) and abs(number) > _LARGEST:
        raise ValueError("it is too large. Give a number below 1e19.")
    return number


def _level(value: Any) -> Any:
    if not isinstance(value, Level) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"a level is a finite number, a text, true or false, not {value!r}. Quote it.")
    if isinstance(value, int) and abs(value) > _LARGEST:
        raise ValueError("it is too large for a number. Quote it.")
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a level cannot hold a NUL character.")
    return value


def _from_experiment_folder(path: Path, info: ValidationInfo) -> Path:
    # Unlike Path.expanduser, this leaves the ~name of an unknown user alone.
    return Path((info.context or {}).get("folder", ""), os.path.expanduser(path))  # noqa: PTH111


def _existing(path: Path, info: ValidationInfo) -> Path:
    if not is_stored(info) and not path.exists():
        raise ValueError(f"{path} does not exist. Relative paths start at the experiment file.")
    return path


Whole = Annotated[int, BeforeValidator(_number)]
Count = Annotated[Whole, Field(ge=1)]
Real = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]
Positive = Annotated[Real, Field(gt=0)]
AnyLevel = Annotated[Level, BeforeValidator(_level)]
CpuList = Annotated[str, BeforeValidator(as_cpu_list, json_schema_input_type=str | int)]
LocalPath = Annotated[Path, AfterValidator(_from_experiment_folder)]
LocalFile = Annotated[LocalPath, AfterValidator(_existing)]


class Section(BaseModel):
    """A mapping in the experiment file. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @classmethod
    def _takes(cls, key: str, info: ValidationInfo) -> bool:
        return key in cls.model_fields

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, Mapping):
            unknown = [str(key) for key in data if not cls._takes(key, info)]
            if unknown:
                raise ValueError(" ".join(f"unknown key '{k}'. {suggestion(k, cls.known_keys())}" for k in unknown))
        return data
