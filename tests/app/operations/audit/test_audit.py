"""Which requests and commands are audited, and what their entries contain."""

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError
from typer.main import get_command

from app.cli.main import cli
from app.operations.audit.events import CUSTOMER_ARGUMENTS, SUBJECT_ARGUMENTS
from app.operations.audit.tables import audit_log
from tests.app.fieldwork import (
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.openapi import list_operations


def list_entries(empty_app, *fields, **filters):
    """Return a tuple of `fields` per entry that matches `filters`, oldest first."""
    entries = empty_app.http.get("/v1/audit", params=filters).json()["items"]
    return [tuple(entry[field] for field in fields) for entry in reversed(entries)]


def iter_command_parameters(command):
    yield from (parameter.name for parameter in command.params)
    context = command.context_class(command)
    for name in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from iter_command_parameters(command.get_command(context, name))


def test_audited_argument_names_match_the_route_and_command_parameters():
    """Entries store arguments by name, so a renamed parameter would silently be omitted."""
    names = set(iter_command_parameters(get_command(cli))) | {
        parameter["name"]
        for operation in list_operations().values()
        for parameter in operation.get("parameters", ())
        if parameter["in"] == "path" or parameter["name"] == "format"
    }
    assert SUBJECT_ARGUMENTS - names == set()
    id_names = {name for name in names if name.endswith("_id")}
    assert id_names - SUBJECT_ARGUMENTS - set(CUSTOMER_ARGUMENTS) == set()


def test_every_write_and_file_export_is_audited():
    for route, operation in list_operations().items():
        media_types = operation["responses"].get("200", {}).get("content", {})
        is_file = {"text/csv", "application/zip", "image/png"} & media_types.keys()
        if is_file or not route.startswith("GET"):
            assert operation["x-audited"], route


def test_requests_are_audited_with_actor_action_and_customers(empty_app):
    put_response = empty_app.create_client("integrator").put(
        "/v1/customers/007", json={"name": "Zoe"}
    )
    campaign = insert_draft_campaign(empty_app, [{"customer_id": "007"}])
    post_json(empty_app.create_client("analyst"), f"{campaign}/approve")
    inspection = post_json(
        create_inspector_client(empty_app, "ana"),
        "/v1/inspections",
        **build_inspection("007", "ntl", notes="Zoe"),
    )
    for path in ("exports/customers?format=json", "customers/007/export", "jobs", "campaigns"):
        empty_app.http.get(f"/v1/{path}").raise_for_status()
    empty_app.http.get("/console/customer?id=007").raise_for_status()
    empty_app.http.get("/console/jobs").raise_for_status()
    assert empty_app.http.post(f"{campaign}/approve").status_code == 409
    assert empty_app.create_client("analyst").post("/v1/customers/007/erase").status_code == 403

    assert list_entries(empty_app, "actor", "action", "customer_ids") == [
        ("integrator", "PUT /v1/customers/{customer_id}", ["007"]),
        ("analyst", "POST /v1/campaigns/{campaign_id}/approve", []),
        ("ana", "POST /v1/inspections", ["007"]),
        ("admin", "GET /v1/exports/{record}", []),
        ("admin", "GET /v1/customers/{customer_id}/export", ["007"]),
        ("admin", "GET /console/customer", ["007"]),
    ]
    assert list_entries(empty_app, "key_id", "request_id")[0] == (
        1,
        put_response.headers["x-request-id"],
    )
    assert list_entries(empty_app, "subject", action="approve") == [({"campaign_id": 1},)]
    assert list_entries(empty_app, "result", actor="ana") == [({"id": inspection["id"]},)]
    assert list_entries(empty_app, "subject", action="exports")[0][0]["record"] == "customers"
    assert len(list_entries(empty_app, "id", customer_id="007")) == 4
    assert list_entries(empty_app, "id", since="2200-01-01T00:00Z") == []

    empty_app.run_job(empty_app.http.post("/v1/customers/007/erase"))
    assert list_entries(empty_app, "action")[-1] == ("POST /v1/customers/{customer_id}/erase",)
    assert set(map(str, list_entries(empty_app, "customer_ids"))) == {"([],)"}
    with empty_app.database.snapshot() as snapshot:
        assert "Zoe" not in str(snapshot.execute(select(audit_log)).all())


def test_commands_are_audited_under_the_system_user(empty_app, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "maria")
    empty_app.import_records("customers", "customer_id\n007")
    insert_draft_campaign(empty_app, [{"customer_id": "007"}])
    empty_app.run_command("campaign", "approve", 1, by="Maria Ruiz")
    empty_app.run_failing_command("campaign", "approve", 1, by="Maria Ruiz")
    empty_app.run_command("keys", "create", name="billing", role="admin")
    empty_app.run_command("keys", "list")
    empty_app.export_table("export", "customers")
    empty_app.run_command("customer", "export", "007", out=empty_app.directory / "007.zip")
    entries = empty_app.run_command("audit", actor="maria")["items"][::-1]
    assert [(entry["action"], entry["subject"], entry["customer_ids"]) for entry in entries] == [
        ("meterhound import", {"record": "customers", "dry_run": False}, []),
        ("meterhound campaign approve", {"campaign_id": 1, "by": "Maria Ruiz"}, []),
        ("meterhound keys create", {"name": "billing", "role": "admin"}, []),
        ("meterhound export", {"record": "customers", "history": False}, []),
        ("meterhound customer export", {}, ["007"]),
    ]


def test_failed_audit_prevents_writes_and_exports(empty_app):
    empty_app.import_records("customers", "customer_id\n007")
    with empty_app.database.transaction() as connection:
        connection.execute(text("ALTER TABLE audit_log ADD CHECK (false) NOT VALID"))
    for method, path, body in [
        ("PUT", "customers/008", {}),
        ("POST", "inspections", build_inspection("007", "clean", inspection_id="1")),
        ("GET", "customers", None),
    ]:
        with pytest.raises(IntegrityError):
            empty_app.http.request(method, f"/v1/{path}", json=body)
    assert empty_app.http.get("/v1/customers/008").status_code == 404
    assert empty_app.http.get("/v1/inspections/1").status_code == 404
