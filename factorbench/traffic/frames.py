"""What the generators of raw frames have in common."""

import math
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from factorbench.fields import Count, Whole
from factorbench.traffic.base import Traffic


def _size_range(size: object) -> object:
    if isinstance(size, str) and "-" in size:
        return size.split("-")
    return size if isinstance(size, list | tuple) else (size, size)


_FrameBytes = Annotated[Whole, Field(ge=60, le=9014)]
SizeRange = Annotated[
    tuple[_FrameBytes, _FrameBytes], BeforeValidator(_size_range, json_schema_input_type=int | str | tuple[int, int])
]


class Frames(Traffic):
    size: SizeRange = (64, 1500)
    """Bytes in a generated frame, without its CRC: one size, or a range as `[64, 1500]` or `64-1500`."""
    sources: Annotated[Count, Field(le=131_072)] = 256
    """The number of source addresses that generated packets take in turn."""

    @property
    def stand_ins(self) -> tuple[str, ...]:
        return ("made-up UDP frames",)

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        if self.size[0] > self.size[1]:
            raise ValueError(f"size {list(self.size)} runs backwards. Put the smaller first.")
        return self


def cut_off_s(seconds: float) -> int:
    """When to stop a generator that is behind with its packets, so that it reports the rate that it did reach."""
    return math.ceil(1.1 * seconds)
