"""The results of comparing the booster with its challengers. Field names are stored and public."""

from typing import Final, Literal

from pydantic import BaseModel, Field

from models.core.types import ChallengerName

BOOSTER: Final = "booster"
ModelName = Literal["booster", ChallengerName]
# "profile": all features. "selected": after feature selection. "series": the consumption series.
InputType = Literal["profile", "selected", "series"]


class LearningCurvePoint(BaseModel):
    """Mean average precision at one training set size."""

    visits: int
    training: float = Field(description="Average precision on the training rows.")
    held_out: float


class ChallengerResult(BaseModel):
    """One model's metrics on every split."""

    name: ModelName
    title: str
    inputs: InputType
    training_visits: int = Field(description="The training row count in the first split.")
    subsampled: bool = Field(description="Whether it was fitted on a sample, for speed.")
    means: dict[str, float | None] = Field(description="Null where a split leaves it undefined.")
    by_split: dict[str, list[float | None]]
    by_fold: list[float] = Field(description="Average precision in k-fold cross-validation.")
    learning_curve: list[LearningCurvePoint]


class PairwiseTest(BaseModel):
    """`first` against `second`. A statistic is null if nothing varies between splits."""

    first: ModelName
    second: ModelName
    difference: float
    cohens_d: float | None
    bonferroni_p: float | None = Field(description="As if the splits were independent.")
    corrected_p: float | None = Field(description="Of the corrected resampled t-test.")
    low: float = Field(description="Of the corrected test's 95% interval, adjusted like its p.")
    high: float


class MetricComparison(BaseModel):
    """Tests of one metric, among the models for which every split defines it."""

    anova_f: float | None
    anova_p: float | None
    pairs: list[PairwiseTest]


class Correlations(BaseModel):
    """Spearman's correlations among the label and the features most correlated with it."""

    names: list[str]
    matrix: list[list[float]]


class ChallengerReport(BaseModel):
    """The comparison of the booster with the challengers."""

    visits: int
    losses: int
    visits_available: int = Field(description="More than `visits` where those are a sample.")
    repeats: int
    folds: int
    series: Literal["daily", "monthly"] | None
    results: list[ChallengerResult] = Field(description="The booster first.")
    verdicts: dict[ChallengerName, Literal["better", "worse", "no clear difference"]] = Field(
        description="Against the booster, by the corrected test on average precision."
    )
    comparisons: dict[str, MetricComparison]
    selected: dict[str, int] = Field(description="In how many splits each feature was selected.")
    correlations: Correlations
