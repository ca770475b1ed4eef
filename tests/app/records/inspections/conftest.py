"""Fixtures for the inspection tests."""

import pytest


@pytest.fixture
def http(empty_app):
    """Return an admin's client of an application that has the customers 007 and 008."""
    empty_app.http.post("/v1/customers", json=[{"customer_id": "007"}, {"customer_id": "008"}])
    return empty_app.http
