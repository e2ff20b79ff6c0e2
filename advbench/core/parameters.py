"""Typed, documented parameters for plugins and for the harness."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from advbench.core.errors import InputError


class Parameters(BaseModel):
    """A set of pydantic fields. The docstring under a field is its help in `advbench list`."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _spelt_as_default(cls, value: object, info: ValidationInfo) -> object:
        """A digest tells 1 from 1.0, so a default given by hand would otherwise name another training."""
        default = cls.model_fields[str(info.field_name)].default
        return default if type(value) is float and type(default) is int and value == default else value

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
