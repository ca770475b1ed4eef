"""The HTTP client that sends deliveries, signed according to Standard Webhooks."""

import asyncio
import socket
import ssl
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from ipaddress import ip_address

import httpx2
from pydantic_core import to_json
from standardwebhooks import Webhook as Signer

from app.platform.webhooks.address_policy import Networks, get_rejection_reason
from app.platform.webhooks.backoff import DeliveryFailure, parse_retry_after
from app.platform.webhooks.outbox import DeliveryRow

TIMEOUT_SECONDS = 15.0
MAX_RESPONSE_BYTES = 2**16


class RefusedAddressError(Exception):
    """The address policy rejects every address of the webhook's host."""


class WebhookClient:
    """The client of one webhook. A TLS connection verified for one host must not serve another."""

    def __init__(self, url: str, secret: str, allowed_networks: Networks) -> None:
        self._url = url
        self._signer = Signer(secret)
        self._allowed_networks = allowed_networks
        # trust_env is off because a proxy would resolve the host itself, bypassing the policy.
        self._client = httpx2.AsyncClient(
            verify=_get_ssl_context(),
            trust_env=False,
            follow_redirects=False,
            timeout=httpx2.Timeout(None, connect=TIMEOUT_SECONDS / 3),
            headers={"User-Agent": f"Meterhound/{version('meterhound')}"},
        )

    async def aclose(self) -> None:
        """Close the client's connections."""
        await self._client.aclose()

    async def send(self, delivery: DeliveryRow) -> DeliveryFailure | None:
        """Attempt `delivery` once. Return the failure, or None on success."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                response = await self._post(delivery)
        except RefusedAddressError as error:
            return DeliveryFailure(str(error))
        except TimeoutError:
            return DeliveryFailure(f"No answer within {TIMEOUT_SECONDS:g} seconds.")
        except (OSError, httpx2.ConnectError) as error:
            return DeliveryFailure(f"No connection: {error}")
        except Exception as error:
            # Any error must reschedule the delivery, or it would block those after it.
            return DeliveryFailure(f"The exchange failed ({type(error).__name__}).")
        if response.is_success:
            return None
        status = response.status_code
        note = ", and redirects are not followed" if httpx2.codes.is_redirect(status) else ""
        retry_after = parse_retry_after(response.headers.get("retry-after", ""))
        return DeliveryFailure(f"It answered {status}{note}.", status, retry_after)

    async def _post(self, delivery: DeliveryRow) -> httpx2.Response:
        """Post to the first permitted address that accepts a connection."""
        url = httpx2.URL(self._url)
        *first_addresses, last_address = await self._resolve_addresses(url)
        for address in first_addresses:
            try:
                return await self._post_to_address(address, url, delivery)
            except httpx2.ConnectError, httpx2.ConnectTimeout:
                continue
        return await self._post_to_address(last_address, url, delivery)

    async def _resolve_addresses(self, url: httpx2.URL) -> list[str]:
        """Return the host's IP addresses that the address policy permits."""
        loop = asyncio.get_running_loop()
        address_infos = await loop.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
        rejection_reasons = {
            str(socket_address[0]): get_rejection_reason(
                ip_address(socket_address[0]), url.scheme, self._allowed_networks
            )
            for *_, socket_address in address_infos
        }
        if all(rejection_reasons.values()):
            raise RefusedAddressError(next(iter(rejection_reasons.values())))
        return [address for address, reason in rejection_reasons.items() if not reason]

    async def _post_to_address(
        self, address: str, url: httpx2.URL, delivery: DeliveryRow
    ) -> httpx2.Response:
        """Post to the checked `address`, because a second DNS lookup could return another."""
        message = {"type": delivery.event, "timestamp": delivery.created_at, "data": delivery.data}
        message_id = str(delivery.message_id)
        now = datetime.now(UTC)
        body = to_json(message)
        headers = {
            "Host": url.netloc.decode(),
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        async with self._client.stream(
            "POST",
            url.copy_with(host=address),
            content=body,
            headers=headers,
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response:
            # A short response body is drained, so that the connection can be reused.
            if int(
                response.headers.get("content-length", MAX_RESPONSE_BYTES)
            ) < MAX_RESPONSE_BYTES and ("transfer-encoding" not in response.headers):
                async for _ in response.aiter_raw():
                    pass
            return response


@cache
def _get_ssl_context() -> ssl.SSLContext:
    return ssl.create_default_context()
