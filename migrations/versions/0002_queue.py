"""The job queue: procrastinate 3.12's schema, in a schema of its own."""

from alembic import op
from procrastinate.schema import SchemaManager
from sqlalchemy import func, select

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    connection = op.get_bind()
    path = connection.scalar(select(func.current_setting("search_path")))
    op.execute("CREATE SCHEMA procrastinate")
    op.execute("SET LOCAL search_path TO procrastinate")
    connection.exec_driver_sql(SchemaManager.get_schema().replace("%", "%%"))
    connection.execute(select(func.set_config("search_path", path, True)))
