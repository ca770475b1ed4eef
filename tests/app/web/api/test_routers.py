"""Every API module is registered, and no Python name becomes public by accident."""

import importlib
import pkgutil

from app.web import api
from app.web.api.routers import ROUTERS


def test_every_router_is_registered_once():
    names = [module.name for module in pkgutil.walk_packages(api.__path__, f"{api.__name__}.")]
    modules = [importlib.import_module(name) for name in names]
    routers = {module.__name__: module.router for module in modules if hasattr(module, "router")}
    counts = {name: sum(item is router for item in ROUTERS) for name, router in routers.items()}
    assert counts == dict.fromkeys(routers, 1)
    assert len(routers) == len(ROUTERS)


def test_every_route_has_an_explicit_unique_operation_id():
    routes = [route for router in ROUTERS for route in router.routes]
    assert [route.name for route in routes if not route.operation_id] == []
    assert len({route.operation_id for route in routes}) == len(routes) > 90
