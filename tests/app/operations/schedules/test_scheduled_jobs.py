"""Scheduled jobs, run by two worker processes."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from tests.app.harness import wait_until
from tests.app.simulated_months import is_nth_customer, scale_consumption, simulate_later_months

YEARLY_CRON = "0 3 1 1 *"
TRAINING_OPTIONS = {"booster": "catboost", "resampling": "none"}


@pytest.fixture
def app_with_workers(trained_app):
    with trained_app.start_process("worker"), trained_app.start_process("worker"):
        wait_until(
            lambda: '"workers":2' in trained_app.invoke_command("jobs", "workers", json=True).stdout
        )
        yield trained_app


def make_due(harness, ago="1 second"):
    with harness.database.transaction() as connection:
        connection.exec_driver_sql(f"UPDATE schedules SET next_run_at = now() - interval '{ago}'")


def list_schedule_jobs(harness, name):
    return harness.http.get("/v1/jobs", params={"schedule": name}).json()["items"]


def trigger_schedule(harness, name):
    """Make the schedule due, assert that it starts one job, and return that job when finished."""
    before = len(list_schedule_jobs(harness, name))
    make_due(harness)

    def get_jobs_if_finished():
        jobs = list_schedule_jobs(harness, name)
        return len(jobs) > before and jobs[0]["finished_at"] and jobs

    jobs = wait_until(get_jobs_if_finished)
    assert len(jobs) == before + 1
    return jobs[0]


@pytest.mark.slow
def test_due_schedule_runs_once_and_skips_without_new_data(app_with_workers):
    names = [f"scores {number}" for number in range(12)]
    for name in names:
        app_with_workers.run_command("schedules", "score", name, cron=YEARLY_CRON)
    for run_count in (1, 2):
        make_due(app_with_workers)
        wait_until(
            lambda run_count=run_count: all(
                len(jobs := list_schedule_jobs(app_with_workers, name)) >= run_count
                and jobs[0]["finished_at"]
                for name in names
            )
        )
    assert [len(list_schedule_jobs(app_with_workers, name)) for name in names] == [2] * 12
    assert all(list_schedule_jobs(app_with_workers, name)[0]["result"]["skipped"] for name in names)
    assert "There is no new data" in app_with_workers.invoke_command("schedules", "list").stdout


@pytest.mark.slow
def test_schedule_recurs_by_cron(app_with_workers):
    app_with_workers.run_command("schedules", "train", "often", cron="* * * * *")
    with app_with_workers.database.transaction() as connection:
        # A sixth field counts seconds. Only a stored schedule may have one.
        connection.exec_driver_sql(
            "UPDATE schedules SET cron = '* * * * * *', next_run_at = now() WHERE name = 'often'"
        )
    first, second = wait_until(
        lambda: len(jobs := list_schedule_jobs(app_with_workers, "often")) > 2 and jobs[-2:]
    )
    assert first["result"] == second["result"]
    assert first["result"]["reason"] == "There is no new data since model 1 was trained."


@pytest.mark.slow
def test_missed_runs_are_coalesced(trained_app):
    trained_app.run_command("schedules", "campaign", "monthly", cron="0 3 1 * *", size=5)
    make_due(trained_app, ago="200 days")
    trained_app.run_command("schedules", "campaign", "monthly", cron="0 3 1 * *", size=7)
    assert "no_worker" in [alert["code"] for alert in trained_app.run_command("health")["alerts"]]
    with trained_app.start_process("worker"), trained_app.start_process("worker"):
        (campaign,) = wait_until(lambda: trained_app.run_command("campaign", "list"))
    assert campaign["size"] == 7
    assert len(list_schedule_jobs(trained_app, "monthly")) == 1
    (schedule,) = trained_app.run_command("schedules", "list")
    assert datetime.fromisoformat(schedule["next_run_at"]) > datetime.now(UTC)


@pytest.mark.slow
def test_scheduled_training_on_shuffled_labels_is_not_promoted(app_with_workers):
    readings, inspections = simulate_later_months(12)
    app_with_workers.import_records("readings", readings)
    app_with_workers.import_records(
        "inspections",
        inspections.with_columns(pl.col("outcome", "finding", "recovered").shuffle(1)),
    )
    app_with_workers.run_command(
        "schedules", "train", "weekly", cron=YEARLY_CRON, **TRAINING_OPTIONS
    )
    result = trigger_schedule(app_with_workers, "weekly")["result"]
    assert not result["promotion"]["promoted"]
    assert "no better than chance" in result["promotion"]["reason"]
    assert app_with_workers.run_command("models", "show")["id"] == 1
    assert trigger_schedule(app_with_workers, "weekly")["result"]["skipped"]


@pytest.mark.slow
def test_scheduled_training_on_new_loss_pattern_is_promoted(
    app_with_workers,
):
    readings, inspections = simulate_later_months(6)
    # A rise in consumption, which the champion has never seen with a loss.
    app_with_workers.import_records("readings", scale_consumption(readings, 4, is_nth_customer(30)))
    tampering_customers = readings.filter(is_nth_customer(30)).select(
        pl.col("customer_id").unique().sort()
    )
    day = pl.lit(date(2025, 3, 1)) + pl.duration(days=pl.int_range(pl.len()) * 7 % 120)
    app_with_workers.import_records("inspections", inspections.filter(~is_nth_customer(30)))
    app_with_workers.import_records(
        "inspections",
        tampering_customers.with_columns(
            inspected_on=day, outcome=pl.lit("ntl"), ntl_type=pl.lit("MT")
        ),
    )
    app_with_workers.run_command(
        "schedules", "train", "weekly", cron=YEARLY_CRON, **TRAINING_OPTIONS
    )

    def get_score():
        return app_with_workers.http.get("/v1/customers/C0000001/score").json()

    before = get_score()
    result = trigger_schedule(app_with_workers, "weekly")["result"]
    promotion = app_with_workers.run_command("models", "show")["card"]["promotion"]
    assert promotion == result["promotion"]
    assert promotion["promoted"]
    assert promotion["evidence"]["gain"] > 2 * promotion["evidence"]["standard_error"]
    assert (before["model_id"], get_score()["model_id"]) == (1, result["model_id"])

    assert app_with_workers.http.post("/v1/models/rollback").json()["id"] == 1
    assert get_score() == before
    assert trigger_schedule(app_with_workers, "weekly")["result"]["skipped"]


@pytest.mark.slow
def test_scheduled_campaign_fails_until_feed_is_repaired(
    app_with_workers,
):
    readings, _ = simulate_later_months(1)
    app_with_workers.run_command("schedules", "campaign", "monthly", cron=YEARLY_CRON, size=5)
    app_with_workers.import_records("readings", readings.filter(is_nth_customer(2)))
    assert "missing for 5" in trigger_schedule(app_with_workers, "monthly")["error"]["detail"]
    assert {"partial_feed", "schedule_failed"} <= {
        alert["code"] for alert in app_with_workers.run_command("health")["alerts"]
    }

    app_with_workers.import_records(
        "readings", scale_consumption(readings.filter(~is_nth_customer(2)), 1000)
    )
    assert (
        "Has the unit changed?" in trigger_schedule(app_with_workers, "monthly")["error"]["detail"]
    )
    assert app_with_workers.run_command("campaign", "list") == []

    app_with_workers.import_records("readings", readings.with_columns(recorded_on="period_end"))
    assert trigger_schedule(app_with_workers, "monthly")["result"]["size"] == 5
    assert trigger_schedule(app_with_workers, "monthly")["result"]["skipped"]
    assert len(app_with_workers.run_command("campaign", "list")) == 1
