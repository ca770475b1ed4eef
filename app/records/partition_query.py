"""Queries for the rows of a customer partition. They are built once, since that is slow."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    Connection,
    Executable,
    Integer,
    Row,
    Select,
    Text,
    any_,
    bindparam,
)
from sqlalchemy.dialects.postgresql import ARRAY

from app.db.arrays import format_integer_array
from app.db.database import BINARY_RESULT_OPTION
from app.db.dataframes import EncodedQueryResult, get_result_schema, select_encoded
from app.records.readings.partitions import CustomerPartition

# Takes the result of `format_integer_array`.
NUMBERS_PARAMETER = bindparam("numbers", type_=Text).cast(ARRAY(Integer))


# Restricts a query that selects `customer_no` to the partition.
Restriction = Callable[[Select[*tuple[Any, ...]]], Select[*tuple[Any, ...]]]


class PartitionStatement:
    """A statement that returns one row about the rows that are in a partition.

    Args:
        build: Builds the statement from queries that it passes through the `Restriction`.
    """

    def __init__(self, build: Callable[[Restriction], Executable]) -> None:
        self._for_range = build(_restrict_to_range)
        self._for_list = build(_restrict_to_list)

    def fetch_row(
        self, connection: Connection, partition: CustomerPartition, **parameters: object
    ) -> Row[*tuple[Any, ...]]:
        """Run the statement with `parameters`, and fetch its result in binary."""
        statement, customer_nos = self._for_range, partition.customer_nos
        parameters |= {"first": partition.first, "last": partition.last}
        if customer_nos is not None and len(customer_nos) <= partition.last - partition.first:
            statement = self._for_list
            parameters["numbers"] = format_integer_array(customer_nos.to_list())
        options = {BINARY_RESULT_OPTION: True}
        return connection.execute(statement, parameters, execution_options=options).one()


class PartitionQuery:
    """`fetch_encoded` of the rows of `query`, which selects `customer_no`, in any partition."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        self._statement = PartitionStatement(lambda restrict: select_encoded(restrict(query)))
        self._schema = get_result_schema(query)

    def fetch(
        self, connection: Connection, partition: CustomerPartition, **parameters: object
    ) -> EncodedQueryResult:
        """Run the query with `parameters`, and return its result unparsed."""
        (content,) = self._statement.fetch_row(connection, partition, **parameters)
        return EncodedQueryResult(content or b"", self._schema)


def _restrict_to_range(query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    customer_no = query.selected_columns.customer_no
    return query.where(customer_no.between(bindparam("first"), bindparam("last")))


def _restrict_to_list(query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    customer_no = query.selected_columns.customer_no
    return _restrict_to_range(query).where(customer_no == any_(NUMBERS_PARAMETER))
