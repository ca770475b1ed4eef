"""Webhook delivery to a receiver on loopback. Every host name resolves to loopback here."""

import asyncio
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network

import pytest
from sqlalchemy import func, select, update
from standardwebhooks import Webhook, WebhookVerificationError

from app.core.settings import Settings
from app.operations.privacy.schemas import ErasureRequest
from app.platform.webhooks import backoff, outbox
from app.platform.webhooks.tables import deliveries, webhooks
from app.worker import main, webhook_client, webhook_tasks
from app.worker.runner import run_job_inline
from tests.app.fieldwork import build_inspection, insert_draft_campaign, post_json
from tests.app.harness import AppHarness, wait_until
from tests.app.operations.helpers import scrape_metrics

LOOPBACK = "127.0.0.1"
ALLOWED_NETWORKS = [ip_network(LOOPBACK)]


class ReceiverHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append((self.path, dict(self.headers), body))
        if self.path == "/slow":
            self.server.shutdown_event.wait()
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(empty_app, monkeypatch):
    getaddrinfo = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *args, **kwargs: getaddrinfo(LOOPBACK, *args, **kwargs)
    )
    monkeypatch.setattr(main, "MAINTENANCE_INTERVAL_SECONDS", 0.05)
    monkeypatch.setenv("METERHOUND_WEBHOOK_NETWORKS", LOOPBACK)
    empty_app.import_records("customers", "customer_id\n007\n008")
    with ThreadingHTTPServer((LOOPBACK, 0), ReceiverHandler) as server:
        server.received = []
        server.status = 204
        server.shutdown_event = threading.Event()
        server.retry_after = None
        server.url = f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()


@contextmanager
def run_worker(empty_app, allowed_networks=ALLOWED_NETWORKS):
    """Run a worker on a thread of this process."""
    stop_event = threading.Event()

    async def run():
        settings = Settings(webhook_networks=allowed_networks)
        task = asyncio.create_task(main.run_worker_loop(empty_app.database, settings))
        await asyncio.to_thread(stop_event.wait)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(asyncio.run, run())
        try:
            yield
        finally:
            stop_event.set()
        running.result()


def list_deliveries(empty_app):
    with empty_app.database.snapshot() as snapshot:
        return snapshot.execute(select(deliveries).order_by("id")).all()


def attempt_deliveries(empty_app, allowed_networks=ALLOWED_NETWORKS):
    """Make each pending delivery due, attempt it once, and return all deliveries."""
    pending = update(deliveries).filter_by(status="pending")
    with empty_app.database.transaction() as connection:
        connection.execute(pending.values(next_attempt_at=func.now(), last_error=None))
    with run_worker(empty_app, allowed_networks):
        wait_until(
            lambda: all(
                delivery.last_error or delivery.status == "delivered"
                for delivery in list_deliveries(empty_app)
            )
        )
    return list_deliveries(empty_app)


def subscribe_and_post_outcome(empty_app, *urls):
    for url in urls:
        post_json(empty_app.http, "/v1/webhooks", url=url)
    post_json(empty_app.http, "/v1/inspections", **build_inspection("007", "clean"))


def test_events_are_delivered_once_signed_without_notes(empty_app, receiver):
    secret = empty_app.run_command("webhooks", "add", f"{receiver.url}/all")["secret"]
    empty_app.run_command("webhooks", "add", f"{receiver.url}/approvals", event="campaign.approved")
    assert secret not in empty_app.http.get("/v1/webhooks").text
    empty_app.import_records("customers", "customer_id\n009")
    post_json(
        empty_app.http, f"{insert_draft_campaign(empty_app, [{'customer_id': '007'}])}/approve"
    )
    for _ in range(2):
        inspection = post_json(
            empty_app.http,
            "/v1/inspections",
            **build_inspection("007", "clean", notes="Zoe was out"),
        )
        empty_app.http.post("/v1/inspections", json=[build_inspection("008", "vacant")])
    empty_app.http.post(
        "/v1/inspections", json=[build_inspection("009", "clean"), build_inspection("007", "ntl")]
    )
    empty_app.http.put(f"/v1/inspections/{inspection['id']}", json=build_inspection("007", "ntl"))

    with run_worker(empty_app):
        assert {delivery.status for delivery in attempt_deliveries(empty_app)} == {"delivered"}
    assert [path for path, *_ in receiver.received].count("/approvals") == 1
    sent = [(body, headers) for path, headers, body in receiver.received if path == "/all"]
    messages = sorted(
        (Webhook(secret).verify(*request) for request in sent),
        key=lambda message: message["timestamp"],
    )
    job, *others = messages
    assert (job["type"], job["data"]["status"]) == ("job.finished", "succeeded")
    assert job["data"]["result"] == {"import_id": 2}
    assert [
        (message["type"], message["data"].get("customer_id"), message["data"].get("outcome"))
        for message in others
    ] == [
        ("campaign.approved", None, None),
        ("outcome.posted", "007", "clean"),
        ("outcome.posted", "008", "vacant"),
        ("outcome.corrected", "007", "ntl"),
    ]
    assert "Zoe" not in str(messages)
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(sent[0][0] + b" ", sent[0][1])


def test_delivery_follows_retry_schedule_then_fails(empty_app, receiver):
    receiver.status = 500
    subscribe_and_post_outcome(empty_app, receiver.url)
    for delay in backoff.RETRY_DELAYS:
        before = datetime.now(UTC)
        (delivery,) = attempt_deliveries(empty_app)
        assert before + delay <= delivery.next_attempt_at <= datetime.now(UTC) + 1.1 * delay
    attempt_deliveries(empty_app)
    (failed,) = empty_app.run_command("webhooks", "deliveries", 1, status="failed")
    assert (failed["attempts"], failed["last_error"]) == (10, "It answered 500.")

    receiver.status = 200
    assert empty_app.run_command("webhooks", "retry", 1) == {"retried": 1}
    assert attempt_deliveries(empty_app)[0].status == "delivered"
    assert [headers["webhook-id"] for _, headers, _ in receiver.received] == [
        failed["message_id"]
    ] * 11
    empty_app.run_command("webhooks", "remove", 1)
    assert list_deliveries(empty_app) == []


def test_redirect_is_not_followed(empty_app, receiver):
    receiver.status = 307
    subscribe_and_post_outcome(empty_app, f"{receiver.url}/hook")
    assert "redirects are not followed" in attempt_deliveries(empty_app)[0].last_error
    assert [path for path, *_ in receiver.received] == ["/hook"]


def test_internal_address_requires_allowed_network(empty_app, receiver):
    name = f"billing.example:{receiver.server_port}"
    subscribe_and_post_outcome(empty_app, receiver.url, f"http://{name}")
    for delivery in attempt_deliveries(empty_app, allowed_networks=[]):
        assert f"{LOOPBACK} is an internal address" in delivery.last_error
    assert receiver.received == []
    attempt_deliveries(empty_app)
    assert name in [headers["Host"] for _, headers, _ in receiver.received]


def test_https_verifies_host_name(empty_app, receiver, monkeypatch):
    pem = empty_app.directory / "receiver.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-days", "1"]
    command += ["-subj", "/CN=billing"]
    command += ["-addext", "subjectAltName=DNS:billing.example", "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    receiver.get_request = lambda: (
        tls.wrap_socket(receiver.socket.accept()[0], server_side=True),
        None,
    )
    monkeypatch.setattr(
        webhook_client, "_get_ssl_context", lambda: ssl.create_default_context(cafile=pem)
    )
    names = ("billing.example", "other.example")
    subscribe_and_post_outcome(
        empty_app, *(f"https://{name}:{receiver.server_port}" for name in names)
    )
    matching, mismatched = sorted(
        attempt_deliveries(empty_app), key=lambda delivery: delivery.webhook_id
    )
    assert matching.status == "delivered"
    assert "Hostname mismatch" in mismatched.last_error


def test_slow_receiver_times_out_without_delaying_others(empty_app, receiver, monkeypatch):
    subscribe_and_post_outcome(empty_app, f"{receiver.url}/slow", receiver.url)
    with run_worker(empty_app):
        wait_until(
            lambda: "delivered" in [delivery.status for delivery in list_deliveries(empty_app)]
        )
        assert [delivery.last_error for delivery in list_deliveries(empty_app)] == [None, None]
    monkeypatch.setattr(webhook_client, "TIMEOUT_SECONDS", 0.2)
    assert any(
        "No answer" in (delivery.last_error or "") for delivery in attempt_deliveries(empty_app)
    )


@pytest.mark.parametrize("is_worker_alive", [False, True])
def test_delivery_of_unfinished_task_is_resent(empty_app, receiver, monkeypatch, is_worker_alive):
    subscribe_and_post_outcome(empty_app, receiver.url)
    assert len(start_attempts(empty_app)) == 1
    with empty_app.database.transaction() as connection:
        connection.exec_driver_sql(f"""
            SET LOCAL search_path = procrastinate;
            INSERT INTO procrastinate_workers (last_heartbeat)
            VALUES (now() + interval '{1 if is_worker_alive else -1} hour');
            INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args)
            VALUES ('background', 'deliver_webhook', 'webhook 1', '{{"webhook_id": 1}}');
            UPDATE procrastinate_jobs SET status = 'doing', worker_id = 1
        """)
    with run_worker(empty_app):
        if is_worker_alive:
            wait_until(lambda: empty_app.count_rows("procrastinate.procrastinate_periodic_defers"))
            assert receiver.received == []
            monkeypatch.setattr(webhook_tasks, "TASK_TIMEOUT", timedelta(seconds=1))
        wait_until(lambda: list_deliveries(empty_app)[0].status == "delivered", 30)
    assert len(receiver.received) == 1


@pytest.mark.slow
def test_worker_process_sends_deliveries_restored_from_backup(empty_app, receiver, create_database):
    subscribe_and_post_outcome(empty_app, receiver.url)
    empty_app.run_command("backup", out=(backup := empty_app.directory / "backup"))
    with create_database() as database:
        restored_app = AppHarness(database, empty_app.directory)
        restored_app.run_command("restore", backup)
        with restored_app.start_process("worker"):
            wait_until(lambda: restored_app.invoke_command("jobs", "workers").exit_code == 0)
            assert receiver.received == []
            restored_app.run_command("resume")
            wait_until(lambda: list_deliveries(restored_app)[0].status == "delivered")
    assert len(receiver.received) == 1


def test_unexpected_client_error_reschedules_delivery(empty_app, receiver, monkeypatch):
    monkeypatch.setattr(webhook_client, "to_json", lambda _: 1 / 0)
    subscribe_and_post_outcome(empty_app, receiver.url)
    (delivery,) = attempt_deliveries(empty_app)
    assert (delivery.attempts, delivery.status) == (1, "pending")
    assert "ZeroDivisionError" in delivery.last_error


def start_attempts(empty_app):
    with empty_app.database.transaction() as connection:
        return outbox.start_delivery_attempts(connection, 1, 8)


def get_throttle_delay(empty_app):
    (webhook,) = empty_app.run_command("webhooks", "list")
    throttled_until = webhook["throttled_until"]
    return throttled_until and datetime.fromisoformat(throttled_until) - datetime.now(UTC)


def test_job_finished_timestamp_is_the_finish_time(empty_app, receiver):
    secret = empty_app.run_command("webhooks", "add", receiver.url)["secret"]
    run_job_inline(empty_app.database, Settings(), "erasure", ErasureRequest(customer_no=1))
    attempt_deliveries(empty_app)
    ((_, headers, body),) = receiver.received
    message = Webhook(secret).verify(body, headers)
    job = empty_app.http.get(f"/v1/jobs/{message['data']['id']}").json()
    lag = datetime.fromisoformat(message["timestamp"]) - datetime.fromisoformat(job["finished_at"])
    assert timedelta() <= lag < timedelta(seconds=5)


def test_410_disables_the_webhook_until_a_retry(empty_app, receiver):
    receiver.status = 410
    subscribe_and_post_outcome(empty_app, receiver.url)
    (delivery,) = attempt_deliveries(empty_app)
    assert (delivery.status, delivery.next_attempt_at) == ("failed", None)
    assert "disabled the webhook" in delivery.last_error
    post_json(empty_app.http, "/v1/inspections", **build_inspection("008", "clean"))
    assert len(list_deliveries(empty_app)) == 1
    empty_app.run_command("resume")
    assert scrape_metrics(empty_app.http)["webhooks", "disabled"] == 1

    receiver.status = 204
    assert post_json(empty_app.http, "/v1/webhooks/1/retry") == {"retried": 1}
    assert attempt_deliveries(empty_app)[0].status == "delivered"
    assert empty_app.http.get("/v1/webhooks").json()[0]["disabled_at"] is None


@pytest.mark.parametrize("status", [429, 502, 504])
def test_overload_status_throttles_the_whole_webhook(empty_app, receiver, status):
    receiver.status = status
    subscribe_and_post_outcome(empty_app, receiver.url)
    attempt_deliveries(empty_app)
    assert timedelta() < get_throttle_delay(empty_app) <= timedelta(seconds=5)
    empty_app.http.post(
        "/v1/inspections",
        json=[build_inspection("008", "clean"), build_inspection("008", "no_access")],
    )
    assert start_attempts(empty_app) == []

    with empty_app.database.transaction() as connection:
        connection.execute(update(webhooks).values(throttled_until=func.now()))
    assert len(start_attempts(empty_app)) == 1
    receiver.status = 204
    assert [delivery.status for delivery in attempt_deliveries(empty_app)] == ["delivered"] * 3
    assert get_throttle_delay(empty_app) is None


def test_retry_after_delays_the_delivery_and_the_webhook(empty_app, receiver):
    receiver.status = 503
    receiver.retry_after = "3600"
    subscribe_and_post_outcome(empty_app, receiver.url)
    (delivery,) = attempt_deliveries(empty_app)
    for delay in (delivery.next_attempt_at - datetime.now(UTC), get_throttle_delay(empty_app)):
        assert delay.total_seconds() == pytest.approx(3600, abs=30)


def test_retry_after_is_parsed_as_seconds_or_a_date_and_capped():
    retry_at = datetime.now(UTC) + timedelta(hours=1)
    for value in ("3600", format_datetime(retry_at, usegmt=True), retry_at.ctime()):
        assert backoff.parse_retry_after(value).total_seconds() == pytest.approx(3600, abs=30)
    for value in ("9" * 5000, "Fri, 31 Dec 9999 23:59:59 GMT"):
        assert backoff.parse_retry_after(value) == timedelta(hours=24)
    for value in ("", "0", "-5", "nan", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"):
        assert backoff.parse_retry_after(value) is None
