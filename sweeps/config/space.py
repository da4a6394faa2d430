"""The search space: each trial setting is one value, a list to choose from, or a range."""

from collections import Counter
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    Tag,
    model_validator,
)

Bound = TypeVar("Bound", bound=float)


class Section(BaseModel):
    """A part of a config. It refuses unknown keys, and can't be changed once it is validated."""

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)


def _refuse_truth_values(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}. Write a number.")
    return value


# pydantic would take true as 1.
Real = Annotated[float, BeforeValidator(_refuse_truth_values)]
Whole = Annotated[int, BeforeValidator(_refuse_truth_values)]


class Range(Section, Generic[Bound]):
    """An interval to search, with both ends included. With `log`, it is drawn on a log scale."""

    low: Bound
    high: Bound
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError(
                f"the range is reversed: low ({self.low:g}) is above high ({self.high:g}). "
                "Swap them."
            )
        if self.high == float("inf"):
            raise ValueError("a range can't reach inf. Use a list instead, such as [0.1, 1, inf].")
        if self.log and self.low <= 0:
            raise ValueError("a log range must stay above 0. Raise low, or set log to false.")
        return self


def _form(setting: Any) -> str:
    """Tell pydantic which form was meant, so that it reports the errors of that form alone."""
    if isinstance(setting, dict | Range):
        return "<range>"
    return "<list>" if isinstance(setting, list | tuple) else "<value>"


def _refuse_repeats(choices: list[Any]) -> list[Any]:
    for choice, count in Counter(choices).most_common(1):
        if count > 1:
            raise ValueError(f"{choice} is in the list twice. Remove one.")
    return choices


# pydantic puts these in the location of an error, and `messages.py` takes them out.
FORM_TAGS = ("<value>", "<list>", "<range>")

SomeOf = Annotated[list[Bound], Field(min_length=1), AfterValidator(_refuse_repeats)]


def searchable(number: Any) -> GetPydanticSchema:
    """Return the annotation for a setting that is a number, a list of numbers or a range.

    Args:
        number: The type, with its limits, of each value and of both ends of a range.
    """
    forms = (
        Annotated[number, Tag("<value>")]
        | Annotated[SomeOf[number], Tag("<list>")]
        | Annotated[Range[number], Tag("<range>")]
    )
    schema = Annotated[forms, Discriminator(_form)]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(schema))


def choosable(option: Any) -> GetPydanticSchema:
    """Return the annotation for a setting that is one value of type `option`, or a list of them."""
    forms = (
        Annotated[option, Tag("<value>")]
        | Annotated[
            list[option], Field(min_length=1), AfterValidator(_refuse_repeats), Tag("<list>")
        ]
    )
    schema = Annotated[
        forms, Discriminator(lambda given: "<list>" if _form(given) == "<list>" else "<value>")
    ]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(schema))


RealSetting = float | list[float] | Range[float]
WholeSetting = int | list[int] | Range[int]


def is_searched(setting: Any) -> bool:
    return isinstance(setting, list | Range)


def choices(setting: Any) -> list[Any]:
    """Return the values of a setting as a list. The setting must not be a range."""
    return setting if isinstance(setting, list) else [setting]


def largest(setting: Bound | list[Bound] | Range[Bound]) -> Bound:
    """Return the largest value that any trial can get for this setting."""
    if isinstance(setting, Range):
        return setting.high
    return max(setting) if isinstance(setting, list) else setting
