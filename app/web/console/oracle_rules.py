"""The pages that edit oracle rules, finding codes and prices."""

from typing import NamedTuple

from fastapi import Request, Response

from app.campaigns.prices.schemas import Prices
from app.campaigns.prices.service import list_prices, list_tariffs
from app.modeling.oracle.service import get_rule, list_rules
from app.platform.auth.roles import ANALYST_ROLES
from app.records.inspections.findings import list_findings
from app.reporting.rule_names import CATEGORY_NAMES, RULE_DESCRIPTIONS
from app.web.console.model_inputs import FAMILY_NAMES
from app.web.console.rendering import (
    OFFICE_POLICY,
    create_page_router,
    render_template,
    resolve_utility,
)
from app.web.http.dependencies import Snapshot
from app.web.http.policy import RoutePolicy
from models.core.types import Utility
from models.explanations.oracle import list_rule_features

router = create_page_router()
MAX_UNPRICED_TARIFF_COUNT = 200


class TariffField(NamedTuple):
    """A tariff in the form of prices. `is_known` says whether any customer has it."""

    name: str
    price: float | None
    is_known: bool


@router.get("/rules")
@OFFICE_POLICY
def render_rules_page(
    request: Request, connection: Snapshot, utility: Utility | None = None
) -> Response:
    """Render the oracle rules, the finding codes and the utility's prices."""
    utility, utilities = resolve_utility(connection, utility)
    prices = list_prices(connection).get(utility)
    return render_template(
        request,
        "rules.html",
        utility=utility,
        utilities=utilities,
        rules=sorted(list_rules(connection), key=lambda rule: not rule.enabled),
        rule_descriptions=RULE_DESCRIPTIONS,
        category_names=CATEGORY_NAMES,
        family_names=FAMILY_NAMES,
        findings=list_findings(connection),
        prices=prices,
        tariffs=_list_tariff_fields(list_tariffs(connection, utility), prices),
    )


def _list_tariff_fields(tariffs: dict[str, str], prices: Prices | None) -> list[TariffField]:
    """Return the tariffs that have a price, and those of `list_tariffs` that have none."""
    tariff_prices = prices.tariff_prices if prices else {}
    fields = [
        TariffField(name, price, name.lower() in tariffs) for name, price in tariff_prices.items()
    ]
    unpriced_keys = sorted(tariffs.keys() - {name.lower() for name in tariff_prices})
    fields += [
        TariffField(tariffs[key], None, True) for key in unpriced_keys[:MAX_UNPRICED_TARIFF_COUNT]
    ]
    return sorted(fields, key=lambda field: field.name.lower())


@router.get("/rule")
@RoutePolicy(ANALYST_ROLES, audit="none")
def render_rule_form(request: Request, connection: Snapshot, name: str | None = None) -> Response:
    """Render the form of the rule `name`, or of a new rule."""
    return render_template(
        request,
        "rule.html",
        rule=get_rule(connection, name).model_dump(exclude_none=True) if name else {},
        category_names=CATEGORY_NAMES,
        family_names=FAMILY_NAMES,
        rule_descriptions=RULE_DESCRIPTIONS,
        features=list_rule_features(),
    )
