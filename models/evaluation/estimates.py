"""Estimates with confidence intervals, used by every section of an evaluation."""

from pydantic import BaseModel, Field


class Estimate(BaseModel):
    """A point estimate with its 95% interval."""

    value: float
    low: float
    high: float


class RankingEstimates(BaseModel):
    """The metrics of one ranking, or their differences between two rankings."""

    average_precision: Estimate
    auc: Estimate
    top_hit_rate: Estimate = Field(description="The hit rate in the top tenth.")


class Curve(BaseModel):
    """A curve with a 95% interval at each point."""

    x: list[float]
    y: list[Estimate]
