"""Two regions with every kind of record, and a request to each route about either of them."""

import json
from datetime import date, timedelta

from sqlalchemy import text

from tests.app.evidence import PDF
from tests.app.fieldwork import PNG, TODAY, build_inspection, insert_draft_campaign, post_json
from tests.app.reporting.back_bills.records import prepare_acceptance

# The key spells it in another case than the records do.
OWN_REGION = "Ñuble"
KEY_REGION = "ñUBLE"
# Every value of the other region contains this, in some letter case.
MARKER = "secret"
CUSTOMER_COUNT = 12
UNKNOWN_SUBJECT = {
    "customer_id": "missing-customer",
    "lead_id": "missing-lead",
    "exempt_id": "missing-exempt",
    "key": "missing-visit",
    "pending_key": "missing-pending",
    "billed_key": "missing-billed",
    "acceptance": {"checksum": "0"},
    "visit_id": "00000000-0000-4000-8000-000000000001",
    "pending_id": "00000000-0000-4000-8000-000000000002",
    "inspector": "missing-inspector",
    "region": "Missing-region",
    "photo_id": "00000000-0000-4000-8000-000000000000",
    "attachment_id": "00000000-0000-4000-8000-000000000003",
    "campaign_id": 987_001,
    "draft_id": 987_002,
    "job_id": 987_003,
    "tip_id": 987_004,
}


def load_regions(harness):
    """Store both regions. Return the own and the other one's subject, and a shared campaign's id.

    A subject has the keys of `UNKNOWN_SUBJECT`.
    """
    regions = {"own": OWN_REGION, MARKER: "Secretland"}
    customers = [
        {
            "customer_id": f"{prefix}-{number}",
            "region": region,
            "tariff": f"{prefix} tariff",
            "name": f"Holder {prefix}",
            "address": f"{number} {prefix} street",
            "latitude": 40 + number / 1000,
            "longitude": -3.0,
        }
        for number in range(CUSTOMER_COUNT)
        for prefix, region in regions.items()
    ]
    customers.append({"customer_id": f"{MARKER}-without-region", "name": "Holder"})
    readings = [
        {
            "customer_id": row["customer_id"],
            "period_end": str(date(2024, 1, 1) + timedelta(30 * month)),
            "consumption": 100 + index * month,
            "meter_id": f"meter-{row['customer_id']}",
        }
        for index, row in enumerate([*customers, {"customer_id": f"{MARKER}-without-record"}])
        for month in range(12)
    ]
    harness.http.post("/v1/customers", json=customers).raise_for_status()
    harness.http.post("/v1/readings", json=readings).raise_for_status()
    with harness.database.transaction() as connection:
        # Ids that occur in no other text of a response.
        for index, name in enumerate(("campaigns", "jobs", "tips"), 1):
            connection.execute(text(f"ALTER TABLE {name} ALTER id RESTART WITH {index}77001"))
    shared_leads = [
        {"customer_id": f"{prefix}-{number}"} for number in (8, 9) for prefix in [*regions][::-1]
    ]
    shared_path = insert_draft_campaign(
        harness, shared_leads, request={"quotas": {"secretland": 2}}, notes=[MARKER]
    )
    post_json(harness.http, f"{shared_path}/approve")
    harness.create_client("inspector", "relief")
    own, other = (_load_region(harness, *item, shared_path) for item in regions.items())
    return own, other, int(shared_path.rpartition("/")[2])


def _load_region(harness, prefix, region, shared_path):
    http = harness.http
    inspector = harness.create_client("inspector", f"{prefix}-inspector", [region])
    subject = {
        "customer_id": f"{prefix}-0",
        "lead_id": f"{prefix}-1",
        "exempt_id": f"{prefix}-4",
        "key": f"{prefix}-visit",
        "pending_key": f"{prefix}-pending",
        "inspector": f"{prefix}-inspector",
        "region": region,
    }
    for name, numbers in (("draft_id", [3]), ("campaign_id", [0, 1, 2])):
        leads = [{"customer_id": f"{prefix}-{number}"} for number in numbers]
        path = insert_draft_campaign(harness, leads, name=prefix, request={"region": [region]})
        subject[name] = int(path.rpartition("/")[2])
    post_json(http, f"{path}/approve")
    for campaign_path in (path, shared_path):
        post_json(http, f"{campaign_path}/assign", inspectors=[subject["inspector"]])
        post_json(http, f"{campaign_path}/days", **DAY_PLAN)
    visit_ids = []
    for customer_id, key in (
        (f"{prefix}-0", subject["key"]),
        (f"{prefix}-8", f"{prefix}-shared-visit"),
        (f"{prefix}-unknown", subject["pending_key"]),
    ):
        outcome = build_inspection(customer_id, "ntl", inspection_id=key, notes=prefix)
        visit_ids.append(post_json(inspector, "/v1/inspections", **outcome)["id"])
    subject["visit_id"], _, subject["pending_id"] = visit_ids
    photo = inspector.post(f"/v1/inspections/{subject['key']}/photos", files={"file": PNG})
    subject["photo_id"] = photo.json()["id"]
    attachment = http.post(f"/v1/inspections/{subject['key']}/attachments", files={"file": PDF})
    subject["attachment_id"] = attachment.json()["id"]
    http.patch(f"/v1/inspections/{subject['key']}", json={"recovered": 500}).raise_for_status()
    subject["billed_key"] = f"{prefix}-billed"
    subject["acceptance"] = prepare_acceptance(http, f"{prefix}-6", subject["billed_key"])
    post_json(http, "/v1/events", **_build_event(subject))
    post_json(http, "/v1/areas", region=region, poverty=len(prefix))
    subject["tip_id"] = post_json(http, "/v1/tips", customer_id=f"{prefix}-5", note=prefix)["id"]
    exemption = {"customer_id": subject["exempt_id"], "reason": prefix}
    http.post("/v1/do-not-visit", json=exemption).raise_for_status()
    subject["job_id"] = post_json(http, "/v1/campaigns", size=1, region=region)["id"]
    return subject


def _build_event(subject, day="2024-06-01"):
    return {"customer_id": subject["customer_id"], "occurred_on": day, "event": "magnet"}


DAY_PLAN = {"first_day": str(TODAY)}
# Each write that is open to regional callers: the path parameters that differ from the subject's,
# and the arguments of the request. They succeed in this order for the caller's own region.
WRITES = {
    "POST /v1/session": lambda s: {},
    "DELETE /v1/session": lambda s: {},
    "POST /v1/customers": lambda s: {"json": {"customer_id": s["customer_id"], "name": "New"}},
    "PATCH /v1/customers/{customer_id}": lambda s: {"json": {"name": "Newer"}},
    "PUT /v1/customers/{customer_id}": lambda s: {"json": {"region": OWN_REGION}},
    "POST /v1/readings": lambda s: {
        "json": {"customer_id": s["customer_id"], "period_end": "2025-01-01", "consumption": 1}
    },
    "POST /v1/events": lambda s: {"json": _build_event(s, "2024-07-01")},
    "POST /v1/inspections": lambda s: {
        "json": build_inspection(s["customer_id"], "clean", date(2024, 1, 5))
    },
    "POST /v1/inspections/{key}/back-bill/accept": lambda s: {
        "path": {"key": s["billed_key"]},
        "json": s["acceptance"],
    },
    "PATCH /v1/inspections/{key}": lambda s: {"json": {"notes": "Patched"}},
    "PUT /v1/inspections/{key}": lambda s: {"json": build_inspection(s["customer_id"], "ntl")},
    "POST /v1/inspections/{key}/photos": lambda s: {"files": {"file": PNG + b"2"}},
    "DELETE /v1/photos/{photo_id}": lambda s: {},
    "POST /v1/inspections/{key}/attachments": lambda s: {"files": {"file": PDF + b"\n"}},
    "DELETE /v1/attachments/{attachment_id}": lambda s: {},
    "DELETE /v1/inspections/{key}": lambda s: {},
    "POST /v1/inspection-reviews": lambda s: {
        "json": {"decision": "reject", "ids": [s["pending_key"]]}
    },
    "POST /v1/inspections/{key}/reject": lambda s: {"path": {"key": s["pending_key"]}},
    "POST /v1/inspections/{key}/accept": lambda s: {
        "path": {"key": s["pending_key"]},
        "json": {"customer_id": s["exempt_id"]},
    },
    "POST /v1/tips": lambda s: {"json": {"customer_id": s["customer_id"], "note": "New"}},
    "DELETE /v1/tips/{tip_id}": lambda s: {},
    "DELETE /v1/do-not-visit/{customer_id}": lambda s: {"path": {"customer_id": s["exempt_id"]}},
    "POST /v1/do-not-visit": lambda s: {"json": {"customer_id": s["exempt_id"], "reason": "New"}},
    "POST /v1/jobs/{job_id}/cancel": lambda s: {},
    "POST /v1/campaigns": lambda s: {"json": {"size": 1, "region": s["region"]}},
    "POST /v1/campaigns/{campaign_id}/approve": lambda s: {"path": {"campaign_id": s["draft_id"]}},
    "POST /v1/campaigns/{campaign_id}/assign": lambda s: {
        "json": {"inspectors": [s["inspector"]], "customers": [s["lead_id"]]}
    },
    "POST /v1/leads/move": lambda s: {
        "json": {"from_inspector": s["inspector"], "inspectors": ["relief"]}
    },
    "POST /v1/campaigns/{campaign_id}/days": lambda s: {"json": DAY_PLAN},
    "POST /v1/campaigns/{campaign_id}/remove": lambda s: {
        "json": {"customers": [s["lead_id"]], "reason": "Demolished"}
    },
    "POST /v1/campaigns/{campaign_id}/close": lambda s: {},
}
_EXPORTED_RECORDS = ("customers", "readings", "consumption", "inspections", "events", "areas")
# The queries with which a read is sent, besides those that `build_read_queries` derives.
_EXTRA_QUERIES = {
    "GET /v1/campaigns/{campaign_id}/report": [
        {"format": name} for name in ("csv", "geojson", "html", "orders")
    ],
    "GET /v1/campaigns/{campaign_id}/results": [{"by": "tariff"}, {"by": "poverty"}],
    "GET /v1/results": [
        {"by": by, "include_outside": True} for by in ("region", "inspector", "tariff")
    ],
    "GET /console/results": [{"by": "campaign"}],
    "GET /v1/premises": [{"text": "street"}, {"latitude": 40, "longitude": -3}],
    "GET /console/customers": [{"q": "holder"}, {"q": ""}],
}


def build_read_paths(route, subject):
    """Return the paths at which `route` reads about `subject`."""
    variants = [{}]
    if "{record}" in route:
        variants = [{"record": record} for record in _EXPORTED_RECORDS]
    elif "/console" in route and "{key}" in route:
        variants = [{"key": subject[name]} for name in ("visit_id", "pending_id")]
    return [route.split()[1].format(**subject | variant) for variant in variants]


def build_read_queries(route, parameters, subject):
    """Return queries for `route`: without optional `parameters`, and with each that names a row.

    `parameters` maps the names of its query parameters to whether they are required.
    """
    values = {
        **dict.fromkeys(("id", "customer_id", "q"), subject["customer_id"]),
        **dict.fromkeys(("inspector", "recorded_by"), subject["inspector"]),
        "campaign_id": subject["campaign_id"],
        "region": subject["region"],
        "utility": "electricity",
        "campaign": json.dumps({"size": 1}),
        "history": True,
        "key": subject["pending_id"],
        "text": f"meter-{subject['customer_id']}",
    }
    required = {name: values[name] for name, is_required in parameters.items() if is_required}
    optional = [{name: values[name]} for name in parameters if name in values.keys() - required]
    # A search for premises needs one of its optional parameters.
    bare = [] if "text" in parameters else [{}]
    return [required | query for query in [*bare, *optional, *_EXTRA_QUERIES.get(route, [])]]
