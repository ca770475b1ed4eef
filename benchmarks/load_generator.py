"""A load generator on raw sockets, which leaves most of the CPU to the server."""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field

TIMEOUT_SECONDS = 30
_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


@dataclass
class LoadResult:
    """The duration, error count and latencies of a load test."""

    seconds: float = 0
    error_count: int = 0
    # Of every request, including failed ones.
    latencies: list[float] = field(default_factory=list)

    @property
    def rate(self):
        """Successful requests per second."""
        return (len(self.latencies) - self.error_count) / self.seconds


def generate_load(seconds, client, path, bodies, client_count):
    """Post `bodies` back to back on each connection. Any status but 201 counts as an error."""
    url = client.base_url
    result = LoadResult()
    start = time.perf_counter()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: {url.host}:{url.port}\r\n"
        f"Authorization: {client.headers['Authorization']}\r\nContent-Type: application/json\r\n"
    )

    async def post_next_body(reader, writer):
        body = json.dumps(next(bodies))
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            response = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(_CONTENT_LENGTH.search(response)[1]))
        return response.startswith(b"HTTP/1.1 201")

    async def post_until_deadline():
        reader, writer = await asyncio.open_connection(url.host, url.port)
        while (sent_at := time.perf_counter()) < start + seconds:
            try:
                created = await post_next_body(reader, writer)
            except OSError, asyncio.IncompleteReadError:
                created = False
                writer.close()
                reader, writer = await asyncio.open_connection(url.host, url.port)
            result.latencies.append(time.perf_counter() - sent_at)
            result.error_count += not created
        writer.close()

    async def run_clients():
        await asyncio.gather(*(post_until_deadline() for _ in range(client_count)))

    asyncio.run(run_clients())
    result.seconds = time.perf_counter() - start
    return result
