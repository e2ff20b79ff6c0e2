"""Typed, documented parameters for plugins and for the harness."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from advbench.core.errors import InputError


class Parameters(BaseModel):
    """A set of pydantic fields. The docstring under a field is its help in `advbench list`."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, object], owner: str) -> Self:
        """Return an instance with these `values`, or raise an `InputError` that names the bad one and its `owner`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ")
            if not problem["loc"]:
                raise InputError(f"Bad settings for {owner}: {cause}." if owner else f"{cause}.") from None
            name = f"{owner}.{problem['loc'][0]}".lstrip(".")
            raise InputError(f"Bad value {problem['input']!r:.200} for {name}: {cause}.") from None
