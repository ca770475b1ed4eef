"""Column declarations: one pydantic model per record type validates both requests and files."""

import math
import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from models.core.types import ATTRIBUTE_PREFIX, AttributeType
from models.i18n.translation import gettext

DTYPES: dict[AttributeType, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "text": pl.String(),
}
MAX_TEXT_LENGTH = 10_000
_SEPARATORS = re.compile(r"[\W_]+")


def _reject_numeric_date(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError(
            gettext(
                "must be a date as text, such as 2025-03-31, not the number {value}", value=value
            )
        )
    return value


def _require_scalar(value: Any) -> Any:
    if isinstance(value, list | dict) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(gettext("must be text, a finite number, true or false"))
    return value


AttributeValue = Annotated[bool | int | float | str | date | None, BeforeValidator(_require_scalar)]
DateField = Annotated[date, BeforeValidator(_reject_numeric_date)]
AsOf = Annotated[DateField, Field(ge=date(1970, 1, 1), le=date(2200, 1, 1))]
Identifier = Annotated[str, Field(min_length=1, max_length=200)]


class RecordModel(BaseModel):
    """The base of all record models. An undeclared field is stored as an attribute."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)
    __pydantic_extra__: dict[str, AttributeValue] = Field(init=False)

    def dump_non_null_fields(self) -> dict[str, Any]:
        """Return the non-null fields and attributes, keyed by column name."""
        return self.model_dump(by_alias=True, exclude_none=True)

    def dump_stated_fields(self) -> dict[str, Any]:
        """Return the fields that the request has, including those that it sets to null."""
        return self.model_dump(by_alias=True, exclude_unset=True)


@dataclass(frozen=True)
class ColumnSpec:
    """The type and constraints of one column."""

    name: str
    value_type: AttributeType
    required: bool = False
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    max_length: int = MAX_TEXT_LENGTH

    @property
    def is_money(self) -> bool:
        """Whether this is a standard column whose cells may have a currency."""
        return self.name.endswith("_amount") and not self.name.startswith(ATTRIBUTE_PREFIX)


@cache
def get_column_specs(model: type[RecordModel]) -> dict[str, ColumnSpec]:
    """Return the specification of each column of `model`, derived from its JSON schema."""
    schema = model.model_json_schema()
    columns = {}
    for name, property_schema in schema["properties"].items():
        field = property_schema.get("anyOf", [property_schema])[0]
        columns[name] = ColumnSpec(
            name,
            field.get("format") or field["type"].replace("string", "text"),
            required=name in schema.get("required", ()),
            choices=tuple(field.get("enum", ())),
            minimum=field.get("minimum"),
            maximum=field.get("maximum"),
            max_length=field.get("maxLength", MAX_TEXT_LENGTH),
        )
    return columns


def get_column_dtypes(model: type[RecordModel]) -> dict[str, pl.DataType]:
    """Return the polars dtype of each column of `model`."""
    return {name: DTYPES[spec.value_type] for name, spec in get_column_specs(model).items()}


def normalize_column_name(header: str) -> str:
    """Remove case and separators, so that `Customer ID` and `customer-id` are equal."""
    return _SEPARATORS.sub("", header).casefold()
