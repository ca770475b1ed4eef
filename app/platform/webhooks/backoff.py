"""How a failed attempt affects its delivery and its webhook, following Standard Webhooks."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

# After each failed attempt but the last: about 45 hours in all.
RETRY_DELAYS = [
    timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 1800, 7200, 21_600, 43_200, 86_400)
]
MAX_JITTER = 0.1
MAX_RETRY_AFTER = timedelta(hours=24)
# Without Retry-After, so that one delivery's long backoff does not delay all the others.
MAX_THROTTLE_DELAY = timedelta(minutes=2)
OVERLOAD_STATUSES = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.GATEWAY_TIMEOUT,
)


@dataclass(frozen=True)
class DeliveryFailure:
    """A failed attempt. `message` never quotes the response."""

    message: str
    status: int | None = None
    retry_after: timedelta | None = None


def compute_retry_delay(failure: DeliveryFailure, attempt_count: int) -> timedelta | None:
    """Return the time until the delivery's next attempt, or None after its last one."""
    if attempt_count > len(RETRY_DELAYS):
        return None
    delay = RETRY_DELAYS[attempt_count - 1] * random.uniform(1, 1 + MAX_JITTER)
    return max(delay, failure.retry_after or timedelta())


def compute_throttle_delay(failure: DeliveryFailure, attempt_count: int) -> timedelta | None:
    """Return how long the webhook gets no request, or None if `failure` signals no overload."""
    if failure.retry_after:
        return failure.retry_after
    if failure.status not in OVERLOAD_STATUSES:
        return None
    return min(RETRY_DELAYS[:attempt_count][-1], MAX_THROTTLE_DELAY)


def parse_retry_after(value: str) -> timedelta | None:
    """Parse seconds or an HTTP date, capped at `MAX_RETRY_AFTER`. None if invalid or past."""
    try:
        if value.isdecimal():
            seconds = float(value)
        else:
            retry_at = parsedate_to_datetime(value)
            # The asctime format has no zone, and means UTC.
            retry_at = retry_at.replace(tzinfo=retry_at.tzinfo or UTC)
            seconds = (retry_at - datetime.now(UTC)).total_seconds()
    except ValueError, OverflowError:
        return None
    return timedelta(seconds=min(seconds, MAX_RETRY_AFTER.total_seconds())) if seconds > 0 else None
