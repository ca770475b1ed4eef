"""Grouping nearby customers and ordering their stops, by straight-line distance."""

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from app.campaigns.schemas import Premises
from models.core.arrays import FloatArray

# Groups are formed within this many neighbouring customers, so that time grows linearly.
MIN_WINDOW_SIZE = 500
WINDOW_GROUP_COUNT = 8


class RoutePlanner:
    """Customer locations by `customer_no`. Customers without coordinates are sorted by address."""

    def __init__(self, premises: Mapping[int, Premises]) -> None:
        self._address_keys = {
            customer_no: _build_address_sort_key(site) for customer_no, site in premises.items()
        }
        self._points = {
            customer_no: _to_unit_vector(site.latitude, site.longitude)
            for customer_no, site in premises.items()
            # Exports write 0, 0 for an unknown location.
            if site.latitude is not None
            and site.longitude is not None
            and (site.latitude or site.longitude)
        }

    def select_nearby(self, customer_nos: Sequence[int], count: int) -> list[int]:
        """Return up to `count` customers that are near each other.

        The group forms around the outermost customer, so that the last group is not scattered.
        """
        located, points, unlocated = self._split_by_location(customer_nos)
        if len(located) > count:
            outermost = points[_compute_distances(points, points.mean(axis=0)).argmax()]
            nearest = np.argsort(_compute_distances(points, outermost), kind="stable")
            return [located[index] for index in nearest[:count]]
        return [*located, *unlocated][:count]

    def sort_spatially(self, customer_nos: Sequence[int]) -> list[int]:
        """Sort by the leaves of a k-d tree, so that any contiguous slice is spatially compact."""
        if len(customer_nos) <= MIN_WINDOW_SIZE:
            return list(customer_nos)
        from scipy.spatial import KDTree

        located, points, unlocated = self._split_by_location(customer_nos)
        order = KDTree(points).indices if located else ()
        return [*(located[index] for index in order), *unlocated]

    def order_stops(self, group: Sequence[int]) -> list[int]:
        """Order `group` along a short path, followed by its customers without coordinates."""
        located, points, unlocated = self._split_by_location(group)
        return [*(located[index] for index in _find_short_path(points)), *unlocated]

    def _split_by_location(
        self, customer_nos: Sequence[int]
    ) -> tuple[list[int], FloatArray, list[int]]:
        """Return the located customers, their points of shape (n, 3), and the other customers."""
        located = [customer_no for customer_no in customer_nos if customer_no in self._points]
        unlocated = sorted(
            (customer_no for customer_no in customer_nos if customer_no not in self._points),
            key=self._address_keys.__getitem__,
        )
        return located, np.array([self._points[customer_no] for customer_no in located]), unlocated


class NearbyGroupQueue:
    """A queue that yields each of `customer_nos` once, in groups of nearby customers."""

    def __init__(self, planner: RoutePlanner, customer_nos: Sequence[int]) -> None:
        self._planner = planner
        self._backlog = deque(planner.sort_spatially(customer_nos))
        self._window: dict[int, None] = {}

    def __len__(self) -> int:
        return len(self._backlog) + len(self._window)

    def pop_group(self, size: int, is_ready: Callable[[int], bool] = lambda _: True) -> list[int]:
        """Remove and return `size` customers for which `is_ready` holds, or all if fewer do."""
        ready = list(filter(is_ready, self._window))
        if len(ready) < size:
            while self._backlog and len(ready) < max(MIN_WINDOW_SIZE, WINDOW_GROUP_COUNT * size):
                customer_no = self._backlog.popleft()
                self._window[customer_no] = None
                if is_ready(customer_no):
                    ready.append(customer_no)
        group = self._planner.select_nearby(ready, size)
        for customer_no in group:
            del self._window[customer_no]
        return group


def _to_unit_vector(latitude: float, longitude: float) -> tuple[float, float, float]:
    latitude_radians, longitude_radians = np.radians([latitude, longitude])
    return (
        np.cos(latitude_radians) * np.cos(longitude_radians),
        np.cos(latitude_radians) * np.sin(longitude_radians),
        np.sin(latitude_radians),
    )


def _build_address_sort_key(premises: Premises) -> tuple[list[str], list[str], list[int]]:
    """Build a key of area, street and house number, in whichever order the address has them."""
    address = (premises.address or "").casefold()
    area = [(name or "").casefold() for name in (premises.region, premises.district)]
    street = re.findall(r"[^\W\d]{2,}", address)
    return area, street, [int(number) for number in re.findall(r"\d{1,9}", address)]


def _compute_distances(points: FloatArray, origin: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.norm(points - origin, axis=-1))


def _find_short_path(points: FloatArray) -> list[int]:
    """Return an order of `points`, shape (n, 3), by nearest neighbour followed by 2-opt."""
    count = len(points)
    if count < 3:
        return list(range(count))
    # A dummy point at zero distance from all others is at both ends, so the path is open.
    distances = np.pad(_compute_distances(points[:, None], points), (0, 1))
    path = [count, int(distances.sum(axis=1).argmax())]
    unvisited = np.ones(count, np.bool_)
    for _ in range(count - 1):
        unvisited[path[-1]] = False
        path.append(int(np.where(unvisited, distances[path[-1], :count], np.inf).argmin()))
    # Indexing lists is several times faster than indexing an array.
    distance_rows = distances.tolist()
    path.append(count)
    is_improved = True
    while is_improved:
        is_improved = False
        for first in range(1, count):
            for last in range(first + 1, count + 1):
                a, b, c, d = path[first - 1], path[first], path[last], path[last + 1]
                if (
                    distance_rows[a][c] + distance_rows[b][d]
                    < distance_rows[a][b] + distance_rows[c][d] - 1e-12
                ):
                    path[first : last + 1] = reversed(path[first : last + 1])
                    is_improved = True
    return path[1:-1]
