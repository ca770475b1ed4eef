"""Routes for energy prices and inspection costs."""

from app.campaigns.prices import service
from app.campaigns.prices.schemas import Prices, SavedPrices
from app.platform.auth.roles import ANALYST_ROLES, READER_ROLES
from app.web.http.dependencies import Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router
from models.core.types import Utility

router = create_authorized_router("prices")


@router.get("/prices", operation_id="list_prices")
@RoutePolicy(READER_ROLES, audit="none", regions="scoped")
def list_prices(snapshot: Snapshot) -> dict[Utility, Prices]:
    """Return the prices by utility."""
    return service.list_prices(snapshot)


@router.put("/prices/{utility}", operation_id="set_prices")
@RoutePolicy(ANALYST_ROLES, audit="write")
def set_prices(connection: Transaction, utility: Utility, prices: Prices) -> SavedPrices:
    """Set the prices of a utility. Without `tariff_prices`, the stored ones stay."""
    return service.set_prices(connection, utility, prices)
