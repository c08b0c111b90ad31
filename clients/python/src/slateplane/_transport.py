"""One call, with its retries."""

import asyncio
import itertools
import random
import re
import ssl
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import httpx

from ._encode import given, to_json, to_text
from ._settings import Credentials
from .errors import SlateplaneError, from_body

Result = TypeVar("Result")

LONGEST_RETRY_AFTER_SECONDS = 60


def backoff(attempt: int, first: float = 0.2, longest: float = 5) -> float:
    """Doubles with each attempt, with jitter so that callers who collided do not do so again."""
    return min(longest, first * 2.0 ** min(attempt, 20)) * random.uniform(0.5, 1)


async def through_outages(call: Callable[[], Awaitable[Result]]) -> Result:
    """Repeats a call for as long as it fails for a reason that may pass."""
    attempt = 0
    while True:
        try:
            return await call()
        except SlateplaneError as error:
            if not error.is_transient:
                raise
        await asyncio.sleep(backoff(attempt))
        attempt += 1


class Transport:
    def __init__(
        self,
        url: str,
        credentials: Credentials,
        retries: int,
        timeout: float,
        verify: ssl.SSLContext | bool,
    ) -> None:
        self.url = url
        self.credentials = credentials
        self._retries = retries
        self._timeout = timeout
        self._verify = verify
        self._pools: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    def _pool(self) -> httpx.AsyncClient:
        """Connections belong to an event loop, and a client may meet several: after a fork, say."""
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            self._pools = {old: pool for old, pool in self._pools.items() if not old.is_closed()}
            # With a limit, calls that wait could leave no connection to renew a lease on.
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
            self._pools[loop] = httpx.AsyncClient(verify=self._verify, limits=limits, timeout=None)
        return self._pools[loop]

    async def close(self) -> None:
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()

    async def read(
        self,
        path: str,
        query: Mapping[str, object] | None = None,
        terms: Sequence[tuple[str, str]] = (),
        wait: float | None = None,
    ) -> Any:
        return await self._send("GET", path, [*_pairs(query), *terms], None, {}, wait)

    async def change(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None,
        idempotency_key: str | None,
        *,
        query: Mapping[str, object] | None = None,
        repeatable: bool = False,
        wait: float | None = None,
    ) -> Any:
        """Keeps one idempotency key through all its attempts, unless a repeat does no harm."""
        headers = {"Content-Type": "application/json"}
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key.strip()
        if not re.fullmatch("[ -~]+", key):
            raise SlateplaneError("INVALID_REQUEST", "An idempotency key must be printable ASCII.")
        if not repeatable:
            headers["Idempotency-Key"] = key
        content = None if body is None else to_json(given(body))
        return await self._send(method, path, _pairs(query), content, headers, wait)

    async def _send(
        self,
        method: str,
        path: str,
        query: list[tuple[str, str]],
        content: str | None,
        headers: dict[str, str],
        wait: float | None,
    ) -> Any:
        for attempt in itertools.count():
            request = self._pool().build_request(
                method,
                self.url + path,
                params=tuple(query),
                content=content,
                headers=headers | await self.credentials.headers(),
            )
            response = None
            try:
                response = await self._exchange(request, self._timeout + (wait or 0))
                return self._answer_of(response)
            except SlateplaneError as error:
                if attempt >= self._retries or not error.is_transient:
                    raise
            await asyncio.sleep(_retry_after(response) + backoff(attempt))
        return None

    async def _exchange(self, request: httpx.Request, seconds: float) -> httpx.Response:
        try:
            # httpx's own timeouts are for each read, so a trickle would never end.
            async with asyncio.timeout(seconds):
                return await self._pool().send(request)
        except (httpx.RequestError, TimeoutError) as error:
            is_late = isinstance(error, TimeoutError)
            reason = f"no answer in {seconds:g} s" if is_late else str(error) or repr(error)
            message = f"Cannot reach the gateway at {self.url}: {reason.rstrip('.')}."
            raise SlateplaneError("UNREACHABLE", message) from error

    def _answer_of(self, response: httpx.Response) -> dict[str, Any] | None:
        status = response.status_code
        if status == httpx.codes.NO_CONTENT:
            return None
        try:
            body = response.json()
        except ValueError:
            body = None
        match body:
            case dict() if response.is_success:
                return body
            case {"error": {"code": str(), "message": str()}}:
                raise from_body(body["error"], status)
        # A load balancer or Lambda answers in its own words when the gateway is down or throttled.
        if status == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error:
            code = "UNAVAILABLE" if response.is_server_error else "RATE_LIMITED"
            raise SlateplaneError(code, f"{self.url} answered {status}.", status=status)
        message = f"{self.url} answered {status}, and not as a gateway does: check the URL."
        raise SlateplaneError("BAD_RESPONSE", message, status=status)


def _pairs(query: Mapping[str, object] | None) -> list[tuple[str, str]]:
    return [(name, to_text(value)) for name, value in given(query or {}).items()]


def _retry_after(response: httpx.Response | None) -> float:
    text = response.headers.get("retry-after", "") if response else ""
    return min(int(text), LONGEST_RETRY_AFTER_SECONDS) if text.isdecimal() else 0
