"""Statements that address one row."""

import pytest


@pytest.mark.parametrize("path", ["/v1/tips/9", "/v1/oracle/rules/missing"])
def test_delete_of_a_missing_row_returns_404(empty_app, path):
    response = empty_app.http.delete(path)
    assert response.status_code == 404
    assert response.json()["detail"].startswith("There is no ")


@pytest.mark.parametrize(
    "path", ["/v1/jobs/9", "/v1/campaigns/9", "/v1/mappings/missing", "/v1/webhooks/9/deliveries"]
)
def test_get_of_a_missing_row_returns_404(empty_app, path):
    response = empty_app.http.get(path)
    assert response.status_code == 404
    assert response.json()["detail"].startswith("There is no ")
