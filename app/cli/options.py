"""The types of options that several commands take.

A command reads an option's default from its request schema, which the HTTP API shares.
"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from models.core.types import BoosterChoice, ResamplingChoice, Utility

InputFile = Annotated[Path, Argument(exists=True, dir_okay=False)]
_TABLE_OUTPUT = Option(dir_okay=False, help="A .csv, .parquet, .json or .xlsx file to write.")
TableOutput = Annotated[Path, _TABLE_OUTPUT]
OptionalTableOutput = Annotated[Path | None, _TABLE_OUTPUT]

UtilityName = Annotated[Utility, Option()]
OptionalDate = Annotated[str | None, Option(metavar="YYYY-MM-DD")]
AsOf = Annotated[
    str | None, Option(metavar="YYYY-MM-DD", help="Use only records dated before this day.")
]
ModelId = Annotated[int | None, Option("--model", help="If omitted, the active model.")]
Cursor = Annotated[str | None, Option(help="The next_cursor of the previous page.")]

# Customer filters.
AnyOf = Annotated[list[str] | None, Option(help="Repeat it to match any of several values.")]
HasContract = Annotated[bool | None, Option("--has-contract/--no-contract")]
Where = Annotated[
    list[str] | None, Option(help="A condition on an attribute: 'median_income<20000'. Repeatable.")
]

# Training.
Booster = Annotated[BoosterChoice, Option()]
Resampling = Annotated[ResamplingChoice, Option()]
SingleModel = Annotated[bool, Option("--single-model", help="Fit one model for all loss types.")]
Exclude = Annotated[list[str] | None, Option(help="A feature, family or column. Repeatable.")]
Include = Annotated[
    list[str] | None, Option(help="A column that the leakage guard must keep. Repeatable.")
]

# Campaigns.
ReportOutput = Annotated[
    Path | None,
    Option(
        dir_okay=False, help="The file to write: .html, .geojson, .csv, .parquet, .json, .xlsx."
    ),
]
OptionalActor = Annotated[str | None, Option(help="Your name, for the record.")]
Size = Annotated[int | None, Option(help="The number of leads.")]
Budget = Annotated[float | None, Option(help="Select as many leads as this amount pays for.")]
Quotas = Annotated[list[str] | None, Option("--quota", metavar="REGION=N", help="Repeatable.")]
RandomShare = Annotated[
    float, Option(help="The fraction of leads to sample at random, to measure the lift.")
]
SampleSeed = Annotated[int | None, Option(help="The seed of the random sample.")]
Tips = Annotated[bool, Option("--tips/--no-tips", help="Select customers with open tips.")]
Unbilled = Annotated[
    bool,
    Option("--unbilled/--no-unbilled", help="Select customers who consume without a contract."),
]
Balance = Annotated[
    bool,
    Option("--balance/--no-balance", help="Select customers behind a transformer's imbalance."),
]
FollowUp = Annotated[
    bool,
    Option("--follow-up", help="Select only repaired losses whose consumption stayed low."),
]
Rules = Annotated[
    list[str] | None, Option("--rule", help="A stored rule, as a source of leads. Repeatable.")
]
RuleShare = Annotated[float, Option(help="The maximum fraction of leads that rules select.")]
Unsupervised = Annotated[bool | None, Option("--unsupervised", help="Use no trained model.")]
RankBy = Annotated[Literal["score", "probability", "value"], Option()]
RestDays = Annotated[int, Option(help="Exclude customers inspected within this many days.")]
IncludeUnread = Annotated[
    bool, Option("--include-unread", help="Include customers with no reading for a year.")
]
DropRejected = Annotated[
    bool, Option("--drop-rejected", help="Exclude the leads that the oracle rejects.")
]

# Inspections.
DEFAULT_ACTOR = "command line"
Actor = Annotated[str, Option("--by", help="Your name, for the inspection's history.")]
InspectionKey = Annotated[
    str, Argument(help="Your inspection_id, or the id that Meterhound assigned.")
]
