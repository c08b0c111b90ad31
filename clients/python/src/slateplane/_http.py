"""One HTTP request, and what its reply means. Nothing of aiohttp's gets past this file."""

import asyncio
import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from ._settings import Settings
from ._values import parse
from .errors import ErrorCode, SlateplaneError, from_body

LONGEST_RETRY_AFTER_SECONDS = 60
# A busy gateway is slower to accept a connection than to answer on one that is open.
KEEP_ALIVE_SECONDS = 55
NO_TIMEOUT = aiohttp.ClientTimeout()


class FilePart(NamedTuple):
    headers: Mapping[str, str]
    content: bytes


class _Connector(aiohttp.TCPConnector):
    def __del__(self, _warnings: Any = None) -> None:
        """A client need not be closed, and a forked child must leave its parent's sockets alone."""


class Connections:
    """Those of one event loop."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # With a limit, calls that wait could leave no connection to renew a lease on.
        self._connector = _Connector(
            limit=0, ssl=settings.verify, keepalive_timeout=KEEP_ALIVE_SECONDS
        )
        self._cookies = aiohttp.DummyCookieJar()
        # The origin has no password.
        through = f" through the proxy {settings.proxy.origin()}" if settings.proxy else ""
        self._peer = settings.url + through

    async def close(self) -> None:
        await self._connector.close()

    async def request(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: str | bytes | None,
        seconds: float,
    ) -> Any:
        """A str is sent as JSON. The answer is JSON too, or a `FilePart`."""
        data: bytes | io.BytesIO | None = None
        if isinstance(body, str):
            headers, data = {**headers, "Content-Type": "application/json"}, body.encode()
        elif body is not None:
            # aiohttp sends this in chunks, between which leases can be renewed.
            data = io.BytesIO(body)
        failure = None
        try:
            async with (
                asyncio.timeout(seconds),
                # A session is cheap, and one that outlived the call would have to be closed.
                aiohttp.ClientSession(
                    connector=self._connector,
                    connector_owner=False,
                    cookie_jar=self._cookies,
                    timeout=NO_TIMEOUT,
                ) as session,
                session.request(
                    method,
                    URL(self._settings.url + path, encoded=True),
                    headers=headers,
                    data=data,
                    proxy=self._settings.proxy,
                    # A followed redirect would turn a POST into a GET.
                    allow_redirects=False,
                ) as response,
            ):
                content = await response.read()
        except Exception as error:
            failure = f"Cannot reach the gateway at {self._peer}: {_reason(error, seconds)}."
        if failure:
            # Raised here, it has no `__context__`. aiohttp's errors hold the request's token.
            raise SlateplaneError("UNREACHABLE", failure)
        if response.status < 300 and "Slateplane-Version" in response.headers:
            return FilePart(response.headers, content)
        try:
            return self._answer_of(response.status, content)
        except SlateplaneError as error:
            pause = response.headers.get("Retry-After", "")
            if pause.isdecimal():
                error.retry_after_seconds = min(float(pause), LONGEST_RETRY_AFTER_SECONDS)
            raise

    def _answer_of(self, status: int, content: bytes) -> dict[str, Any] | None:
        if status == 204:
            return None
        try:
            body = parse(content.decode())
        except (ValueError, RecursionError):
            body = None
        match body:
            case dict() if 200 <= status < 300:
                return body
            case {"error": {"code": str(), "message": str()}}:
                raise from_body(body["error"], status)
        # A load balancer or Lambda answers in its own words when a body is too large, or the
        # gateway is down or throttled.
        if status == 413:
            message = f"{self._peer} answered 413: the body is too large."
            raise SlateplaneError("TOO_LARGE", message, status=status)
        if status == 429 or status >= 500:
            code: ErrorCode = "RATE_LIMITED" if status == 429 else "UNAVAILABLE"
            raise SlateplaneError(code, f"{self._peer} answered {status}.", status=status)
        message = f"{self._peer} answered {status}, and not as a gateway does: check the URL."
        raise SlateplaneError("BAD_RESPONSE", message, status=status)


def _reason(error: Exception, seconds: float) -> str:
    match error:
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientResponseError():
            return "the reply is not HTTP"
        case TimeoutError() if not error.args:
            return f"no answer in {seconds:g} s"
    return str(error).rstrip(".") or type(error).__name__
