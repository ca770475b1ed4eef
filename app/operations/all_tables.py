"""The complete `metadata`, for migrations, backups and erasure."""

import app.campaigns.fieldwork.tables
import app.campaigns.prices.tables
import app.campaigns.tables
import app.campaigns.targeting.tables
import app.ingestion.tables
import app.modeling.features.tables
import app.modeling.oracle.tables
import app.modeling.scoring.tables
import app.modeling.training.tables
import app.operations.audit.tables
import app.operations.schedules.tables
import app.platform.auth.tables
import app.platform.idempotency.tables
import app.platform.jobs.tables
import app.platform.sessions.tables
import app.platform.webhooks.tables
import app.records.aggregate_cache
import app.records.areas.tables
import app.records.changes.feed_tables
import app.records.changes.tables
import app.records.common.tables
import app.records.customers.tables
import app.records.derived.tables
import app.records.erasures.tables
import app.records.events.tables
import app.records.inspections.tables
import app.records.readings.tables
import app.records.statuses.tables
import app.records.supplies.tables
import app.reporting.back_bills.tables
import app.reporting.evaluations.tables  # noqa: F401
from app.db.database import metadata

__all__ = ["metadata"]
