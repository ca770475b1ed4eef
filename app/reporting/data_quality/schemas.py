"""Response schemas of the data report."""

from datetime import date

from pydantic import BaseModel, Field

from models.core.types import Utility
from models.monitoring.alerts import Alert, AlertStatus


class MonthlyCoverage(BaseModel):
    """The reading coverage of one month."""

    month: date = Field(description="The first day of the month.")
    customers: int = Field(description="Customers with more than three read days in the month.")
    readings: int = Field(description="Readings whose period ends in the month.")
    energy: float = Field(description="Consumption, prorated over each reading's days.")
    low: bool


class ReadingStatistics(BaseModel):
    """Counts of readings, customers and anomalies for one utility."""

    readings: int = Field(description="A corrected reading counts once.")
    customers: int = Field(description="Customers with readings.")
    customers_without_readings: int
    customers_without_record: int = Field(description="They have readings but no record.")
    backward_indexes: int
    bridged_indexes: int = Field(description="Indexes interpolated as outliers.")
    impossible_periods: int
    impossible_amounts: int
    placeholder_amounts: int
    negative_amounts: int


class LabelStatistics(BaseModel):
    """Counts of the inspections that are available as training labels."""

    outcomes: dict[str, int]
    loss_types: dict[str, int] = Field(description="Losses by resolved type, or `unknown`.")
    findings_without_a_type: dict[str, int] = Field(description="Loss counts of the most frequent.")
    visits_without_earlier_readings: int = Field(description="Among the labelled inspections.")
    can_train: bool
    models: dict[str, int] = Field(description="Positive examples for each trainable target.")


class UtilityReport(BaseModel):
    """The data quality of one utility."""

    utility: Utility
    status: AlertStatus
    alerts: list[Alert] = Field(description="In descending order of severity.")
    readings: ReadingStatistics
    labels: LabelStatistics
    months: list[MonthlyCoverage]


class DataReport(BaseModel):
    """The data quality of each utility, with the most severe status."""

    status: AlertStatus
    utilities: list[UtilityReport] = Field(description="In descending order of severity.")
