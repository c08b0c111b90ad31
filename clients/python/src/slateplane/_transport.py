"""How a call travels: with others or alone, behind any late renewal or release, and again."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ._batcher import ALONE, Batcher, Member, can_share, send_together
from ._calls import Call, make_call
from ._http import Connections
from ._retry import retrying
from ._settings import Settings

LONGEST_PATIENCE_SECONDS = 2.5
LONGEST_YIELD_SECONDS = 1
# An upload gets more time than the client's timeout, as if it ran at this rate.
SLOWEST_BYTES_A_SECOND = 128 * 1024


class RightOfWay:
    """While a renewal or a release is overdue, other calls wait, so as not to add to its delay."""

    def __init__(self) -> None:
        self._overdue: set[object] = set()
        self._is_clear = asyncio.Event()

    @contextlib.contextmanager
    def take(self, patience: float = math.inf) -> Iterator[Callable[[], None]]:
        """The call is overdue after so many seconds, or when it calls the function that it gets."""

        def mark_overdue() -> None:
            self._overdue.add(mark_overdue)
            self._is_clear.clear()

        seconds = min(patience, LONGEST_PATIENCE_SECONDS)
        timer = asyncio.get_running_loop().call_later(seconds, mark_overdue)
        try:
            yield mark_overdue
        finally:
            timer.cancel()
            self._overdue.discard(mark_overdue)
            if not self._overdue:
                self._is_clear.set()

    async def give(self) -> None:
        if self._overdue:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_YIELD_SECONDS):
                    await self._is_clear.wait()


class _Channel:
    """What belongs to one event loop. A client may meet several: after a fork, for example."""

    def __init__(self, settings: Settings) -> None:
        self.connections = Connections(settings)
        self.batcher = Batcher(self.connections, settings.timeout)
        self.right_of_way = RightOfWay()


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._channels: dict[asyncio.AbstractEventLoop, _Channel] = {}

    @property
    def _channel(self) -> _Channel:
        loop = asyncio.get_running_loop()
        if loop not in self._channels:
            for closed in [each for each in list(self._channels) if each.is_closed()]:
                self._channels.pop(closed, None)
            self._channels[loop] = _Channel(self.settings)
        return self._channels[loop]

    @property
    def right_of_way(self) -> RightOfWay:
        return self._channel.right_of_way

    async def close(self) -> None:
        if channel := self._channels.pop(asyncio.get_running_loop(), None):
            await channel.connections.close()

    async def invoke(self, class_name: str | None, operation: str, given: Mapping[str, Any]) -> Any:
        call = make_call(class_name, operation, given)
        if operation not in ("renew", "release"):
            return await self.send(call)
        with self.right_of_way.take():
            return await retrying(lambda: self.attempt_now(call), self.settings.retries)

    async def send(self, call: Call) -> Any:
        return await retrying(lambda: self.attempt(call), self.settings.retries)

    async def attempt(self, call: Call, seconds: float = math.inf) -> Any:
        """`seconds` can only shorten the client's timeout."""
        await self.right_of_way.give()
        return await self.attempt_now(call, seconds)

    async def attempt_now(self, call: Call, seconds: float = math.inf, alone: bool = False) -> Any:
        # Asked for each call, since a token function may answer by who is calling.
        headers = await self.settings.credentials.headers()
        if can_share(call) and not alone:
            answer = await self._channel.batcher.add(call, headers)
            if answer is not ALONE:
                return answer
        if call.key:
            headers = headers | {"Idempotency-Key": call.key}
        if call.traceparent:
            headers = headers | {"traceparent": call.traceparent}
        path, body = call.as_request()
        wait = call.inputs.get("wait")
        seconds = min(seconds, self.settings.timeout)
        seconds += max(wait, 0) if isinstance(wait, int | float) else 0
        if call.headers:
            headers = {**headers, **call.headers}
            seconds += len(call.content or b"") / SLOWEST_BYTES_A_SECOND
        return await self._channel.connections.request(
            call.route.method, path, headers, body, seconds
        )

    async def attempt_together(self, members: Sequence[Member], seconds: float) -> None:
        headers = await self.settings.credentials.headers()
        seconds = min(seconds, self.settings.timeout)
        await send_together(self._channel.connections, members, headers, seconds)
