"""The types that several config keys share, and the looser spellings that they accept."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sweeps.config.space import Real, Whole


def as_list(given: Any) -> Any:
    """Put a single value in a list, so that `drop: age` means `drop: [age]`."""
    return [given] if isinstance(given, str | int | float) else given


def _as_text(value: Any) -> Any:
    """Turn a number or a truth value into text: YAML reads 2024 and true as other types."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _auto_as_none(value: Any) -> Any:
    return None if value == "auto" else value


def _false_as_off(value: Any) -> Any:
    """Turn false into the word `none`: YAML reads `off` and `no` as false."""
    return "none" if value is False else value


ACCEPTS_AUTO = BeforeValidator(_auto_as_none)
ACCEPTS_OFF = BeforeValidator(_false_as_off)

Text = Annotated[str, BeforeValidator(_as_text)]
Finite = Annotated[Real, Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1, lt=2**31)]
Seed = Annotated[Whole, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, lt=1)]
