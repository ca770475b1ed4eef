"""Extracting the audited values from the arguments and the result of a request or command.

Only the names listed here are stored, so notes, customer names and addresses never reach the log.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

MAX_AUDITED_CUSTOMERS = 100
# The parameters of routes and commands that are stored in `subject`, under these names.
SUBJECT_ARGUMENTS = frozenset(
    {
        "attachment_id",
        "by",
        "campaign_id",
        "dry_run",
        "evaluation_id",
        "finding",
        "format",
        "history",
        "import_id",
        "inspection_id",
        "job_id",
        "key_id",
        "model_id",
        "name",
        "new_id",
        "photo_id",
        "record",
        "region",
        "role",
        "run_id",
        "status",
        "tip_id",
        "user_id",
        "utility",
        "webhook_id",
    }
)
# The fields of a return value that are stored in `result`.
RESULT_FIELDS = ("id", "role", "regions", "import_id", "accepted", "replaced")
# The parameters and body fields whose values are stored as `customer_nos`.
CUSTOMER_ARGUMENTS = ("customer_id", "customer_ids", "customers")
# The field of a return value whose customers are stored too: what an inspector's search disclosed.
CUSTOMER_RESULT_FIELD = "premises"


@dataclass(frozen=True)
class AuditEvent:
    """A request or command to record. `arguments` has its parameters by name."""

    actor: str
    action: str
    arguments: Mapping[str, Any]
    return_value: object = None
    key_id: int | None = None
    request_id: str | None = None

    @property
    def subject(self) -> dict[str, Any]:
        """The `SUBJECT_ARGUMENTS` that are not None."""
        return {
            name: value
            for name, value in self.arguments.items()
            if name in SUBJECT_ARGUMENTS and value is not None
        }

    @property
    def result(self) -> dict[str, Any]:
        """The `RESULT_FIELDS` of `return_value` that are not None."""
        fields = _get_fields(self.return_value)
        return {name: fields[name] for name in RESULT_FIELDS if fields.get(name) is not None}

    @property
    def customer_ids(self) -> list[str]:
        """The distinct customer ids named or disclosed. Empty if over `MAX_AUDITED_CUSTOMERS`."""
        disclosed = _get_fields(self.return_value).get(CUSTOMER_RESULT_FIELD)
        values = (self.arguments, *self.arguments.values(), disclosed)
        ids = dict.fromkeys(id_ for value in values for id_ in _iter_customer_ids(value))
        return list(ids) if len(ids) <= MAX_AUDITED_CUSTOMERS else []


def _get_fields(value: object) -> Mapping[str, Any]:
    if isinstance(value, BaseModel):
        return vars(value)
    return value if isinstance(value, dict) else {}


def _iter_customer_ids(value: object) -> Iterator[str]:
    """Yield the ids under `CUSTOMER_ARGUMENTS` in a model, a dict or a list of them."""
    for record in value if isinstance(value, list) else [value]:
        for field in filter(None, map(_get_fields(record).get, CUSTOMER_ARGUMENTS)):
            for customer in field if isinstance(field, list | tuple) else [field]:
                if isinstance(customer, str):
                    yield customer.strip()
                else:
                    yield from _iter_customer_ids(customer)
