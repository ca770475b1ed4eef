"""A customer whose consumption fell from 300 to 100 kWh a month in July 2024."""

from datetime import date, timedelta

from models.back_billing.history import add_months

URL = "/v1/inspections/V1/back-bill"
LOSS = {"customer_id": "007", "inspected_on": "2025-01-01", "outcome": "ntl", "inspection_id": "V1"}


def build_bills(amounts, customer_id="007", first_day=date(2023, 1, 1), **columns):
    """Return a reading for each of consecutive calendar months."""
    return [
        {
            "customer_id": customer_id,
            "period_start": str(add_months(first_day, index)),
            "period_end": str(add_months(first_day, index + 1) - timedelta(1)),
            "consumption": amount,
            **columns,
        }
        for index, amount in enumerate(amounts)
    ]


def post_records(http, record, rows):
    return http.post(f"/v1/{record}", json=rows).raise_for_status().json()


def load_loss(http, amounts=(300,) * 18 + (100,) * 6):
    """Store the customer, its bills from January 2023, and `LOSS`. Return the inspection."""
    customer = {"customer_id": "007", "tariff": "home", "contracted_power_kw": 3}
    post_records(http, "customers", customer)
    post_records(http, "readings", build_bills(amounts))
    return post_records(http, "inspections", LOSS)


def get_back_bill(http, url=URL, **query):
    return http.get(url, params=query).raise_for_status().json()


def accept_back_bill(http, url=URL, **query):
    """Calculate the back-bill and accept it. Return the acceptance."""
    body = query | {"checksum": get_back_bill(http, url, **query)["checksum"]}
    return http.post(f"{url}/accept", json=body).raise_for_status().json()


def prepare_acceptance(http, customer_id, key):
    """Record a loss of a customer who was read in 2024. Return an acceptance's body."""
    loss = {"customer_id": customer_id, "inspection_id": key, "inspected_on": "2024-10-01"}
    post_records(http, "inspections", LOSS | loss | {"utility": "electricity"})
    back_bill = get_back_bill(http, f"/v1/inspections/{key}/back-bill", onset="2024-08-01")
    return {"checksum": back_bill["checksum"], "onset": "2024-08-01", "onset_evidence": "A seal"}
