"""Schema migrations and the revision check."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from app.operations.all_tables import metadata


def test_migrated_schema_matches_metadata(empty_app):
    with empty_app.database.snapshot() as snapshot:
        assert compare_metadata(MigrationContext.configure(snapshot), metadata) == []


def test_revision_mismatch_error_names_the_remedy(empty_app):
    for revision, expected in [("0001", "meterhound migrate"), ("9999", "later version")]:
        with empty_app.database.transaction() as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = :r"), {"r": revision})
        assert expected in empty_app.run_failing_command("keys", "list")
