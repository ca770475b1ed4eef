"""Routing of ids that contain slashes, and the Allow header of a 405."""

from urllib.parse import quote

import pytest

from tests.app.fieldwork import build_inspection


def test_encoded_slash_belongs_to_the_customer_id(empty_app):
    http = empty_app.http
    ids = ["A", "A/score", "A/export", "A/erase", "A%2Fscore", "é/ü ?"]
    http.post("/v1/customers", json=[{"customer_id": id_} for id_ in ids]).raise_for_status()
    for customer_id in ids:
        response = http.get(f"/v1/customers/{quote(customer_id, safe='')}")
        assert response.json()["customer_id"] == customer_id
    assert http.get("/v1/customers/A%2fscore").json()["customer_id"] == "A/score"
    assert http.post("/v1/customers/A%2Ferase").status_code == 405
    assert empty_app.count_rows("jobs") == 0

    assert empty_app.run_job(http.post("/v1/customers/A%2Ferase/erase"))["status"] == "succeeded"
    remaining = [item["customer_id"] for item in http.get("/v1/customers").json()["items"]]
    assert remaining == [id_ for id_ in ids if id_ != "A/erase"]


def test_encoded_slash_belongs_to_the_inspection_id(empty_app):
    http = empty_app.http
    http.put("/v1/customers/1", json={}).raise_for_status()
    ids = ["7", "7/history", "7/photos"]
    inspections = [build_inspection("1", "clean", inspection_id=id_) for id_ in ids]
    http.post("/v1/inspections", json=inspections).raise_for_status()
    for key in ids:
        assert http.get(f"/v1/inspections/{quote(key, safe='')}").json()["inspection_id"] == key
    assert http.get("/v1/inspections/7/photos").json() == []


def test_unencoded_slash_is_equivalent_where_no_route_claims_it(empty_app):
    http = empty_app.http
    assert http.put("/v1/customers/A/1", json={}).json()["customer_id"] == "A/1"
    for path in ("A/1/export", "A%2F1/export"):
        assert http.get(f"/v1/customers/{path}").headers["content-type"] == "application/zip"
    entry = {"customer_id": "A/1", "reason": "Dog"}
    http.post("/v1/do-not-visit", json=entry).raise_for_status()
    assert http.delete("/v1/do-not-visit/A%2F1").status_code == 204
    for path, body in [("findings", {"ntl_type": "MT"}), ("statuses", {"active": False})]:
        http.put(f"/v1/{path}/cut%2Foff", json=body).raise_for_status()
        assert http.delete(f"/v1/{path}/cut/off").status_code == 204


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/customers", "GET, HEAD, POST"),
        ("/v1/customers/A%2Ferase", "GET, HEAD, PATCH, PUT"),
        ("/v1/mappings/monthly", "DELETE, GET, HEAD, PUT"),
        ("/console/sign-in", "GET, HEAD, POST"),
        ("/console/static/api.js", "GET, HEAD"),
    ],
)
def test_405_lists_every_method_of_the_path(empty_app, path, expected):
    response = empty_app.http.options(path)
    assert (response.status_code, response.headers["allow"]) == (405, expected)
