"""Build the data report from the stored readings and inspections."""

from importlib.metadata import version

import polars as pl
from sqlalchemy import Connection, func, select

from app.db.database import Database
from app.db.dataframes import build_in_clause
from app.modeling.features.inputs import (
    EncodedCustomers,
    fetch_customers,
    filter_entities,
)
from app.modeling.training.dataset import load_labelled_inspections
from app.records.common.data_version import get_data_version
from app.records.common.tables import customer_numbers
from app.records.inspections.tables import inspections
from app.records.readings import segments
from app.records.readings.partitions import CustomerPartition
from app.records.readings.segments import EncodedSegments
from app.records.snapshot import CustomerSnapshot
from app.reporting.data_quality.schemas import (
    DataReport,
    LabelStatistics,
    MonthlyCoverage,
    ReadingStatistics,
    UtilityReport,
)
from models.core.errors import InsufficientDataError
from models.core.types import Utility
from models.data_quality.counts import EXAMPLE_CUSTOMERS
from models.data_quality.coverage import build_coverage_alerts
from models.data_quality.labels import (
    add_was_read_column,
    build_label_alerts,
    count_trainable_targets,
)
from models.data_quality.statistics import RECORD_FIELDS, QualityStatistics, scan_partition
from models.i18n.audience import get_audience, is_console
from models.i18n.terms import get_term
from models.i18n.translation import gettext
from models.monitoring.alerts import (
    STATUSES_BY_SEVERITY,
    Alert,
    get_overall_status,
    sort_by_severity,
)

MAX_LISTED_FINDINGS = 50


def build_data_report(database: Database, utility: Utility | None = None) -> DataReport:
    """Return the data report for `utility`, or for every utility that has data."""
    with database.snapshot() as connection:
        utilities = [utility] if utility else _list_utilities(connection)
        reports = [
            _load_cached_report(CustomerSnapshot(database, connection, name)) for name in utilities
        ]
    reports.sort(key=lambda report: STATUSES_BY_SEVERITY.index(report.status))
    return DataReport(status=reports[0].status, utilities=reports)


def _list_utilities(connection: Connection) -> list[Utility]:
    inspected = connection.scalars(select(inspections.c.utility).distinct())
    return sorted({*segments.list_utilities(connection), *inspected}) or ["electricity"]


def _load_cached_report(snapshot: CustomerSnapshot) -> UtilityReport:
    """Return the utility's report, rebuilding it if the data version has changed."""
    data_version = get_data_version(
        snapshot.connection, "customers", "readings", "inspections", "findings"
    )
    # The key includes the release, because its checks may differ, and the alerts' audience.
    language, is_for_console = get_audience()
    (stored,) = snapshot.load_aggregates(
        {f"data report {version('meterhound')} {language} {is_for_console}": data_version},
        lambda _: [pl.DataFrame({"report": [_build_utility_report(snapshot).model_dump_json()]})],
    )
    return UtilityReport.model_validate_json(stored.item())


def _build_utility_report(snapshot: CustomerSnapshot) -> UtilityReport:
    statistics, labelled = _scan_readings(snapshot)
    if statistics.reading_count:
        coverage = statistics.compute_monthly_coverage()
        months = [MonthlyCoverage(**month) for month in coverage.to_dicts()]
        alerts = [*statistics.build_alerts(), *build_coverage_alerts(coverage)]
    else:
        text = (
            gettext(
                "There are no {utility} readings. Load some on the Data page.",
                utility=get_term(snapshot.utility),
            )
            if is_console()
            else gettext(
                "There are no {utility} readings. Import some: `meterhound import readings`.",
                utility=get_term(snapshot.utility),
            )
        )
        months = []
        alerts = [Alert(code="no_readings", level="failure", text=text)]
    labels, label_alerts = _check_labels(snapshot, labelled)
    alerts = sort_by_severity(alerts + label_alerts)
    for alert in alerts:
        if customer_nos := alert.evidence.get(EXAMPLE_CUSTOMERS):
            alert.evidence[EXAMPLE_CUSTOMERS] = _fetch_customer_ids(
                snapshot.connection, customer_nos
            )
    return UtilityReport(
        utility=snapshot.utility,
        status=get_overall_status(alerts),
        alerts=alerts,
        readings=_build_reading_statistics(statistics),
        labels=labels,
        months=months,
    )


def _scan_readings(snapshot: CustomerSnapshot) -> tuple[QualityStatistics, pl.DataFrame]:
    """Return the statistics of all readings, and the labelled inspections with `was_read`."""
    labelled = load_labelled_inspections(snapshot, None)
    other_utilities = [
        name for name in segments.list_utilities(snapshot.connection) if name != snapshot.utility
    ]

    def fetch(partition: CustomerPartition) -> tuple[EncodedCustomers, list[EncodedSegments]]:
        other_readings = [
            segments.fetch_segments(snapshot.connection, partition, name)
            for name in other_utilities
        ]
        return fetch_customers(snapshot, partition, RECORD_FIELDS), other_readings

    def compute(
        fetched: tuple[EncodedCustomers, list[EncodedSegments]],
    ) -> tuple[QualityStatistics, pl.DataFrame]:
        encoded, other_readings = fetched
        history = encoded.readings.decode_history()
        other_utility_customers = pl.Series(dtype=pl.Int32)
        for readings in other_readings:
            other_utility_customers.append(readings.decode(columns=())["customer_no"].unique())
        versions = encoded.versions.decode()
        return (
            scan_partition(snapshot.utility, history, versions, other_utility_customers),
            add_was_read_column(filter_entities(labelled, encoded.partition), history),
        )

    total = QualityStatistics()
    labelled_batches = []
    for statistics, batch in snapshot.map_partitions(fetch, compute):
        total.merge(statistics)
        labelled_batches.append(batch)
    return total, pl.concat(labelled_batches)


def _build_reading_statistics(statistics: QualityStatistics) -> ReadingStatistics:
    flagged_counts = {
        name: statistics.counts[name].flagged_count for name in ReadingStatistics.model_fields
    }
    customer_count = statistics.counts["customers_without_record"].total_count
    return ReadingStatistics(
        **flagged_counts | {"readings": statistics.reading_count, "customers": customer_count}
    )


def _check_labels(
    snapshot: CustomerSnapshot, labelled: pl.DataFrame
) -> tuple[LabelStatistics, list[Alert]]:
    """Return the statistics and alerts for the labelled inspections of `_scan_readings`."""
    losses = labelled.filter("loss")
    findings = _count_most_frequent(
        losses.filter(pl.col("ntl_type").is_null())["finding"].drop_nulls()
    )
    alerts = list(build_label_alerts(labelled, findings))
    try:
        target_counts = count_trainable_targets(labelled)
    except InsufficientDataError as error:
        text = gettext(
            "{error} Only visits with an earlier reading count. Import more inspections.",
            error=error,
        )
        target_counts = {}
        alerts.append(Alert(code="too_few_labels", level="failure", text=text))
    outcome_query = select(inspections.c.outcome, func.count()).filter_by(utility=snapshot.utility)
    label_statistics = LabelStatistics(
        outcomes=dict(
            snapshot.connection.execute(outcome_query.group_by("outcome").order_by("outcome")).all()
        ),
        loss_types=_count_most_frequent(losses["ntl_type"].fill_null("unknown")),
        findings_without_a_type=findings,
        visits_without_earlier_readings=labelled.remove("was_read").height,
        can_train=bool(target_counts),
        models=target_counts,
    )
    return label_statistics, alerts


def _count_most_frequent(values: pl.Series) -> dict[str, int]:
    counts = values.value_counts().sort("count", values.name, descending=[True, False])
    return dict(counts.head(MAX_LISTED_FINDINGS).rows())


def _fetch_customer_ids(connection: Connection, customer_nos: tuple[int, ...]) -> list[str]:
    customer_no, customer_id = customer_numbers.c["customer_no", "customer_id"]
    query = select(customer_id).where(build_in_clause(customer_no, pl.Series(customer_nos)))
    return list(connection.scalars(query.order_by(customer_id)))
