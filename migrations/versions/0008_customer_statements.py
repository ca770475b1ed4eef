"""Record which columns each customer version states. No stored value changes.

Earlier versions are whole records, so their statements are derived:

- A version states its non-null values. One that is dated the day it was received, as an undated
  change was, states only those that differ from the previous version.
- It states a null that clears the previous version's value.
- A first or dated version also states the nulls of each column that has values in its import.
- A first version for one utility also states the nulls that it would otherwise inherit.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB, array

revision = "0008"
down_revision = "0007"

COLUMNS = (
    *("region", "district", "tariff", "contract_status", "contract_start", "contract_end"),
    *("contracted_power_kw", "meter_type", "meter_installed_on", "transformer_id", "name"),
    *("address", "latitude", "longitude"),
)


def upgrade() -> None:
    op.add_column("customers", sa.Column("stated_columns", JSONB))
    op.add_column("customers", sa.Column("empty_columns", JSONB))
    op.add_column(
        "customers", sa.Column("derived", sa.Boolean, nullable=False, server_default=sa.false())
    )
    connection = op.get_bind()
    attributes = connection.scalars(
        sa.text("SELECT name FROM attribute_kinds WHERE record = 'customers' ORDER BY position")
    )
    connection.execute(_build_update([*COLUMNS, *(f"attribute.{name}" for name in attributes)]))


def _build_update(names: list[str]) -> sa.Update:
    metadata = ("id", "customer_no", "utility", "valid_from", "received_on", "import_id")
    customers = sa.table(
        "customers",
        *map(sa.column, (*metadata, *COLUMNS, "stated_columns", "empty_columns")),
        sa.column("attributes", JSONB),
    )
    version, previous = customers.alias("version"), customers.alias("previous")

    def get_value(table: sa.FromClause, name: str) -> sa.ColumnElement[str]:
        if name in COLUMNS:
            return table.c[name]
        value: sa.ColumnElement[str] = table.c.attributes[name.removeprefix("attribute.")].astext
        return value

    def select_filled_columns(key: str) -> sa.Select[*tuple[object, ...]]:
        flags = (
            (sa.func.count(get_value(customers, name)) > 0).label(f"filled_{index}")
            for index, name in enumerate(names)
        )
        return sa.select(customers.c[key], *flags).group_by(customers.c[key])

    previous_id = sa.func.lag(customers.c.id).over(
        partition_by=customers.c["customer_no", "utility"],
        order_by=(customers.c.valid_from.nulls_first(), customers.c.import_id),
    )
    pairs = sa.select(customers.c.id, previous_id.label("previous_id")).subquery()
    by_import = select_filled_columns("import_id").subquery()
    with_utility = sa.select(version.c.customer_no).where(version.c.utility.is_not(None))
    general = (
        select_filled_columns("customer_no")
        .where(customers.c.utility.is_(None), customers.c.customer_no.in_(with_utility))
        .subquery()
    )
    is_first = previous.c.id.is_(None)
    is_complete = is_first | version.c.valid_from.is_distinct_from(version.c.received_on)
    stated, empty = [], []
    for index, name in enumerate(names):
        value, earlier = get_value(version, name), get_value(previous, name)
        differs, filled = value.is_distinct_from(earlier), f"filled_{index}"
        was_given = (is_complete & by_import.c[filled]) | (is_first & general.c[filled])
        stated.append(sa.case((value.is_not(None) & differs, name)))
        empty.append(sa.case((value.is_(None) & (differs | was_given), name)))
    stated_names, empty_names = (
        sa.func.to_jsonb(sa.func.array_remove(array(cases), sa.null())) for cases in (stated, empty)
    )
    joined = (
        version.join(pairs, pairs.c.id == version.c.id)
        .join(by_import, by_import.c.import_id == version.c.import_id)
        .outerjoin(previous, previous.c.id == pairs.c.previous_id)
        .outerjoin(
            general,
            (general.c.customer_no == version.c.customer_no) & version.c.utility.is_not(None),
        )
    )
    statements = (
        sa.select(
            version.c.id,
            sa.case((~is_complete, stated_names)).label("stated"),
            sa.func.nullif(empty_names, sa.text("'[]'")).label("empty"),
        )
        .select_from(joined)
        .cte()
        .prefix_with("MATERIALIZED")
    )
    return (
        sa.update(customers)
        .where(
            customers.c.id == statements.c.id,
            sa.func.coalesce(statements.c.stated, statements.c.empty).is_not(None),
        )
        .values(stated_columns=statements.c.stated, empty_columns=statements.c.empty)
    )
