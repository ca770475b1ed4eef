"""Grouping nearby customers and ordering their stops."""

import numpy as np

from app.campaigns.fieldwork.route_planning import NearbyGroupQueue, RoutePlanner
from app.campaigns.schemas import Premises


def test_group_is_one_cluster_in_path_order():
    customer_nos = [3, 104, 0, 101, 4, 100, 2, 103, 1, 102]
    planner = RoutePlanner(
        {index: Premises(latitude=40, longitude=index / 1000) for index in customer_nos}
    )
    stops = planner.order_stops(planner.select_nearby(customer_nos, 5))
    assert stops in (sorted(stops), sorted(stops, reverse=True))
    assert max(stops) - min(stops) == 4


def test_stops_without_coordinates_sort_by_address():
    addresses = [("B", "1 Ash Road"), ("A", "10 Elm St"), ("A", "9b Elm St"), ("A", "70 Ash Road")]
    premises = {
        index: Premises(district=district, address=address)
        for index, (district, address) in enumerate(addresses)
    }
    planner = RoutePlanner(premises | {4: Premises(latitude=1, longitude=1)})
    assert planner.order_stops(planner.select_nearby(range(5), 4)) == [4, 3, 2, 1]


def test_queue_forms_compact_groups_from_bounded_windows(monkeypatch):
    points = np.random.default_rng(0).random((6000, 2))
    planner = RoutePlanner(
        {index: Premises(latitude=y, longitude=x) for index, (y, x) in enumerate(points)}
    )
    window_sizes = []

    def select_nearby(candidates, count):
        window_sizes.append(len(candidates))
        return RoutePlanner.select_nearby(planner, candidates, count)

    monkeypatch.setattr(planner, "select_nearby", select_nearby)
    queue = NearbyGroupQueue(planner, range(len(points)))
    first_group = queue.pop_group(12, lambda customer_no: customer_no % 2 == 0)
    groups = [first_group, *(queue.pop_group(12) for _ in range(499))]

    assert not any(customer_no % 2 for customer_no in first_group)
    assert sorted(customer_no for group in groups for customer_no in group) == list(
        range(len(points))
    )
    assert max(window_sizes) < 1200
    # Twelve of 6,000 points fill a square with a side of 0.045.
    assert np.median([np.ptp(points[group], axis=0).max() for group in groups]) < 0.07
