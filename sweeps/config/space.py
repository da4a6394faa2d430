"""A trial setting: one value, a list to choose from, or a range to search."""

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
    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)


def _refuse_truth_values(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}. Write a number.")
    return value


Real = Annotated[float, BeforeValidator(_refuse_truth_values)]
Whole = Annotated[int, BeforeValidator(_refuse_truth_values)]


class Range(Section, Generic[Bound]):
    """Both ends are included."""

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
    if isinstance(setting, dict | Range):
        return "<range>"
    return "<list>" if isinstance(setting, list | tuple) else "<value>"


def _refuse_repeats(choices: list[Any]) -> list[Any]:
    for choice, count in Counter(choices).most_common(1):
        if count > 1:
            raise ValueError(f"{choice} is in the list twice. Remove one.")
    return choices


FORM_TAGS = ("<value>", "<list>", "<range>")

SomeOf = Annotated[list[Bound], Field(min_length=1), AfterValidator(_refuse_repeats)]


def searchable(number: Any) -> GetPydanticSchema:
    """Validates a setting, with the limits of the type `number` on each value and end."""
    forms = (
        Annotated[number, Tag("<value>")]
        | Annotated[SomeOf[number], Tag("<list>")]
        | Annotated[Range[number], Tag("<range>")]
    )
    schema = Annotated[forms, Discriminator(_form)]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(schema))


def choosable(option: Any) -> GetPydanticSchema:
    """Validates a setting that is one `option`, or a list of them."""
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
    """The values of a setting that is not a range."""
    return setting if isinstance(setting, list) else [setting]


def largest(setting: Bound | list[Bound] | Range[Bound]) -> Bound:
    if isinstance(setting, Range):
        return setting.high
    return max(setting) if isinstance(setting, list) else setting
