"""A seeded ground-truth history, and 24 monthly deliveries of it with billing faults."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta

MONTH_COUNT = 24
CUSTOMER_COUNT = 120


def get_month_start(month):
    """Return the first day of the month with this index, where 0 is January 2023."""
    return date(2023 + month // 12, month % 12 + 1, 1)


def get_delivery_day(month):
    """Return the day on which the files of `month` are delivered."""
    return get_month_start(month + 1) + timedelta(1)


@dataclass
class History:
    """`truth` has the rows of each record. `files` has them by delivery month and file key."""

    seed: int
    # Whether readings carry `recorded_on`. Only then can a bill arrive after its own rebill.
    is_dated: bool
    truth: dict = field(default_factory=lambda: defaultdict(list))
    files: dict = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    def __post_init__(self):
        self.random = random.Random(self.seed)
        for number in range(CUSTOMER_COUNT):
            customer_id = f"N{number:03}"
            self._add_customer(customer_id)
            self._add_inspection(customer_id)
            self._add_readings(customer_id)

    def list_files(self, month):
        """Return the month's (record, options, rows), with the rows shuffled."""
        files = []
        for (record, *options), rows in sorted(self.files[month].items()):
            rows = random.Random(self.seed + month).sample(rows, len(rows))
            files.append((record, {"update": True} if "update" in options else {}, rows))
        return files

    def _deliver(self, month, row, *file_key):
        self.files[min(month, MONTH_COUNT - 1)][file_key].append(row)

    def _add_customer(self, customer_id):
        choose = self.random.choice
        identity = {"customer_id": customer_id}
        first = identity | {"region": choose(["North", "South"]), "contract_status": "active"}
        first["contracted_power_kw"] = choose([3.45, 9.2])
        tariff = {"tariff": choose(["domestic", "commercial"])}
        self.truth["customers"].append(first | tariff)
        self._deliver(0, first, "customers")
        self._deliver(3, identity | tariff, "customers", "tariff")
        # Two dated changes, of which the later one arrives first.
        changes = [
            identity | {"contracted_power_kw": power, "valid_from": get_month_start(month)}
            for month, power in ((14, 5.75), (17, choose([1.15, 15.0])))
        ]
        if self.random.random() < 0.3:
            self.truth["customers"] += [first | tariff | change for change in changes]
            self._deliver(20, changes[0], "customers", "power")
            self._deliver(17, changes[1], "customers", "power")

    def _add_inspection(self, customer_id):
        month = self.random.choice([5, 15, 22])
        identity = {"inspection_id": f"V-{customer_id}"}
        inspection = identity | {"customer_id": customer_id, "utility": "electricity"}
        inspection["inspected_on"] = get_month_start(month) + timedelta(9)
        inspection["outcome"] = self.random.choice(["clean", "clean", "ntl", "no_access"])
        self.truth["inspections"].append(inspection)
        if month == 15 and self.random.random() < 0.5:
            self._deliver(month, inspection | {"outcome": "inconclusive"}, "inspections")
            correction = identity | {"outcome": inspection["outcome"]}
            self._deliver(18, correction, "inspections", "update")
        else:
            self._deliver(month, inspection, "inspections")

    def _add_readings(self, customer_id):
        daily_rate = self.random.randint(4, 30)
        drop_month = self.random.choice([8, 16, 20, MONTH_COUNT])
        month = 0
        while month < MONTH_COUNT:
            rate = daily_rate + self.random.randint(0, 4) if month < drop_month else daily_rate // 3
            if month < MONTH_COUNT - 4 and self.random.random() < 0.08:
                self._add_estimated_run(customer_id, month, rate)
                month += 4
                continue
            bill = self._build_bill(customer_id, month, rate)
            self.truth["readings"].append(bill)
            self._deliver_bill(bill, month)
            month += 1

    def _build_bill(self, customer_id, month, daily_rate):
        start = get_month_start(month)
        next_start = get_month_start(month + 1)
        return {
            "customer_id": customer_id,
            "utility": "electricity",
            "meter_id": f"M-{customer_id}",
            "period_start": start,
            "period_end": next_start - timedelta(1),
            "consumption": float(daily_rate * (next_start - start).days),
            "estimated": False,
        }

    def _deliver_reading(self, issued, row, delay=0):
        """Deliver a row `delay` months after the month in which it was `issued`."""
        if self.is_dated:
            row = row | {"recorded_on": get_delivery_day(issued)}
        self._deliver(issued + delay, row, "readings")

    def _add_estimated_run(self, customer_id, month, rate):
        """Add three estimated readings, and the actual reading that corrects their total."""
        bills = [self._build_bill(customer_id, month + offset, rate) for offset in range(4)]
        estimate = float(self.random.choice([10, 60 * rate]))
        catch_up = sum(bill["consumption"] for bill in bills) - 3 * estimate
        for offset, bill in enumerate(bills):
            bill["estimated"] = offset < 3
            self.truth["readings"].append(bill)
            amount = estimate if bill["estimated"] else catch_up
            self._deliver_reading(month + offset, bill | {"consumption": amount})

    def _deliver_bill(self, bill, month):
        """Deliver `bill`, possibly late or through a random fault and its correction."""
        deliver = self._deliver_reading
        incorrect_bill = bill | {"consumption": bill["consumption"] + self.random.randint(1, 500)}
        correction_month = month + self.random.randint(1, 3)
        faults = [
            "repeated",
            "rebilled",
            "no meter",
            "shifted",
            "credited",
            "reversed",
            "cancelled",
        ]
        faults += ["merged", "estimate replaced"]
        # A delay across the point-in-time date would add a fact that was known before it.
        delay = self.random.randint(1, 3) if not 8 <= month < 12 else 0
        if correction_month + 3 >= MONTH_COUNT or self.random.random() < 0.6:
            deliver(month, bill, delay * (self.random.random() < 0.2))
            return
        first_delay = 4 * (self.is_dated and month >= 12 and self.random.random() < 0.4)
        match self.random.choice(faults):
            case "repeated":
                deliver(month, bill)
                deliver(month, bill, correction_month - month)
            case "rebilled":
                deliver(month, incorrect_bill, first_delay)
                deliver(correction_month, bill)
            case "no meter":
                deliver(month, incorrect_bill, first_delay)
                deliver(correction_month, bill | {"meter_id": None})
            case "shifted":
                deliver(
                    month,
                    incorrect_bill | {"period_end": bill["period_end"] - timedelta(1)},
                    first_delay,
                )
                deliver(correction_month, bill)
            case "credited":
                deliver(month, incorrect_bill, first_delay)
                deliver(
                    correction_month,
                    bill | {"consumption": bill["consumption"] - incorrect_bill["consumption"]},
                )
            case "reversed":
                deliver(month, incorrect_bill, first_delay)
                deliver(
                    correction_month,
                    incorrect_bill | {"consumption": -incorrect_bill["consumption"]},
                )
                deliver(correction_month, bill)
            case "cancelled":
                deliver(month, incorrect_bill, first_delay)
                deliver(
                    correction_month,
                    incorrect_bill | {"consumption": None, "reading_type": "cancellation"},
                )
                deliver(correction_month + self.random.randint(0, 1), bill)
            case "merged":
                middle = bill["period_start"] + timedelta(14)
                deliver(month, incorrect_bill | {"period_end": middle}, first_delay)
                deliver(
                    month, incorrect_bill | {"period_start": middle + timedelta(1)}, first_delay
                )
                deliver(correction_month, bill)
            case "estimate replaced":
                deliver(month, incorrect_bill | {"estimated": True}, first_delay)
                deliver(correction_month, bill)
