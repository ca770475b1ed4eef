"""The settings of a back-bill, and its calculation with every input. Date ranges are inclusive."""

from datetime import date
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

Method = Literal[
    "own_level", "highest_months", "after_repair", "similar_customers", "contracted_power"
]
METHODS: tuple[Method, ...] = get_args(Method)
MissingInput = Literal[
    "onset",
    "billable_days",
    "readings_before_onset",
    "readings_after_repair",
    "similar_customers",
    "contracted_power_kw",
    "hours_per_day",
    "generation",
]
LimitCause = Literal[
    "max_months",
    "clean_inspection",
    "vacant_inspection",
    "earlier_loss",
    "holder_start",
    "net_metering",
]
StartCause = Literal["onset", "months_without_onset", LimitCause]
ExclusionCause = Literal["unread", "no_supply", "negative_bill", "other_back_bill"]
OnsetStatus = Literal["detected", "stated", "no_fall", "short_history"]
Seasonality = Literal["similar_customers", "own_history", "none"]

MIN_REFERENCE_MONTHS = 3
MAX_BILLED_MONTHS = 120


class BackBillSettings(BaseModel):
    """How a utility calculates its back-bills."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"method": "own_level", "max_months": 36}]},
    )

    method: Method = "own_level"
    max_months: int = Field(12, ge=1, le=MAX_BILLED_MONTHS, description="The cap on the period.")
    reference_months: int = Field(
        12,
        ge=MIN_REFERENCE_MONTHS,
        le=24,
        description="The months before the onset that `own_level` and `highest_months` read.",
    )
    after_repair_months: int = Field(
        6, ge=1, le=12, description="The months after the inspection that `after_repair` reads."
    )
    hours_per_day: float | None = Field(
        None, gt=0, le=24, description="The hours of use that `contracted_power` assumes."
    )
    months_without_onset: int | None = Field(
        None,
        ge=1,
        le=MAX_BILLED_MONTHS,
        description="The period that regulation prescribes where no onset is known. Left out, "
        "such a loss has no back-bill.",
    )


class Onset(BaseModel):
    """When the loss began, or why that is unknown."""

    status: OnsetStatus = Field(
        description="`stated` by the office, or `detected` in the readings. With `no_fall` and "
        "`short_history` there is no onset."
    )
    started_on: date | None = Field(None, description="If detected, the first low bill's start.")
    level_before: float | None = Field(None, description="The mean energy a month.")
    level_after: float | None = None
    is_seasonally_adjusted: bool = Field(False, description="Whether those two levels are.")


class Limit(BaseModel):
    """A rule that forbids billing the days before `first_day`."""

    cause: LimitCause
    first_day: date


class Exclusion(BaseModel):
    """A run of days that is not billed."""

    cause: ExclusionCause
    first_day: date
    last_day: date


class MonthPart(BaseModel):
    """The days of a calendar month that a calculation counts."""

    month: date = Field(description="Its first day.")
    days: int
    days_in_month: int
    billed: float = Field(description="The energy of the effective readings on those days.")
    is_estimated: bool = Field(description="It has an estimate that no actual reading follows.")
    seasonal_factor: float = 1


class BilledMonth(MonthPart):
    """Expected against billed energy in one month."""

    expected: float = Field(
        description="`monthly_level` * `seasonal_factor` * `days` / `days_in_month`, or "
        "`contracted_power_kw` * `hours_per_day` * `days`."
    )
    unbilled: float = Field(description="`expected` - `billed`. A negative one lowers the total.")


class MethodEstimate(BaseModel):
    """One method's result. With any of `missing_inputs`, it has no months and no totals."""

    method: Method
    missing_inputs: list[MissingInput] = []
    unbilled_energy: float | None = Field(None, description="The months' sum, and at least 0.")
    amount: float | None = Field(None, description="`unbilled_energy` * `price`, before taxes.")
    expected_energy: float | None = None
    billed_energy: float | None = None
    monthly_level: float | None = Field(
        None, description="The lower of `mean_level` and `median_level`, or the similar customers'."
    )
    mean_level: float | None = Field(
        None,
        description="The sum of `billed` in `reference_months`, divided by the sum of their "
        "weights, `seasonal_factor` * `days` / `days_in_month`.",
    )
    median_level: float | None = Field(
        None, description="For `own_level`: the median of `billed` / weight."
    )
    seasonality: Seasonality = Field("none", description="The source of `seasonal_factor`.")
    reference_months: list[MonthPart] = []
    peer_count: int | None = Field(None, description="The fewest similar customers in a month.")
    contracted_power_kw: float | None = None
    hours_per_day: float | None = None
    months: list[BilledMonth] = []


class Calculation(BaseModel):
    """A back-bill by every method. The first five fields repeat those of `estimates[0]`."""

    method: Method
    unbilled_energy: float | None = Field(description="Null if the method lacks an input.")
    amount: float | None = Field(description="Null without a price too.")
    missing_inputs: list[MissingInput]
    months: list[BilledMonth]
    start_date: date | None = Field(description="The first day of the period, if there is one.")
    end_date: date = Field(description="The day before the inspection.")
    start_cause: StartCause | None
    onset: Onset
    limits: list[Limit] = Field(description="The latest first.")
    exclusions: list[Exclusion] = Field(description="The days of the period that are not billed.")
    price: float | None = Field(description="Of one unit, in the customer's tariff.")
    settings: BackBillSettings
    estimates: list[MethodEstimate] = Field(description="The chosen method first, then the others.")
    history: list[MonthPart] = Field(description="The holder's read months, for a chart.")
