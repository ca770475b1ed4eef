"""Writes to the erasure log, by customer id."""

import secrets
from datetime import date

from sqlalchemy import ColumnElement, Connection, Text, func, insert, literal, select, update

from app.records.erasures.tables import erasures


def record_erasure(connection: Connection, customer_id: str, blocked_until: date | None) -> None:
    """Append an entry. Its `blocked_until` supersedes that of earlier entries for `customer_id`."""
    lift_block(connection, customer_id)
    hash_key = connection.scalar(select(func.min(erasures.c.hash_key))) or secrets.token_hex(32)
    id_hash = build_id_hash(literal(hash_key), literal(customer_id))
    connection.execute(
        insert(erasures).values(hash_key=hash_key, id_hash=id_hash, blocked_until=blocked_until)
    )


def extend_block(connection: Connection, customer_id: str, blocked_until: date | None) -> None:
    """Raise `blocked_until` of the entries for `customer_id` to at least the given day."""
    latest = func.greatest(erasures.c.blocked_until, blocked_until)
    connection.execute(update(erasures).where(_match_id(customer_id)).values(blocked_until=latest))


def lift_block(connection: Connection, customer_id: str) -> bool:
    """Clear `blocked_until` of the entries for `customer_id`. Return whether any had one."""
    blocked = update(erasures).where(erasures.c.blocked_until.is_not(None), _match_id(customer_id))
    return connection.execute(blocked.values(blocked_until=None)).rowcount > 0


def _match_id(customer_id: str) -> ColumnElement[bool]:
    return erasures.c.id_hash == build_id_hash(erasures.c.hash_key, literal(customer_id))


def build_id_hash(
    hash_key: ColumnElement[str], customer_id: ColumnElement[str]
) -> ColumnElement[str]:
    """Build the SQL for `id_hash`. The trigger `block_erased_customers` has the same expression."""
    message = func.convert_to(hash_key.concat(customer_id), "UTF8")
    return func.encode(func.sha256(message), "hex", type_=Text)
