import contextlib
import functools
import os
from collections.abc import AsyncIterator
from typing import Self, Unpack, cast

from ._generated.routes import AsyncGatewayRoutes
from ._loop import now
from ._records import AsyncRecords
from ._settings import ClientOptions, Settings
from ._tasks.claim import AsyncClaim
from ._transport import Transport
from .errors import SlateplaneError
from .types import NextTask


class AsyncClient(AsyncGatewayRoutes):
    """A gateway, for asyncio: at `url`, else at `SLATEPLANE_URL`."""

    def __init__(self, url: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self._transport = Transport(Settings(url, **options))
        super().__init__(functools.partial(self._transport.invoke, None))

    def records(self, class_name: str) -> AsyncRecords:
        return AsyncRecords(self._transport, class_name)

    async def _borrow(self) -> AsyncClaim:
        lease = (await self.whoami()).get("lease")
        if not lease:
            message = "This needs a lease token, as a claim with `token=True` gives one."
            raise SlateplaneError("INVALID_REQUEST", message)
        records, task = self.records(lease["class"]), lease["field"]
        seconds = await records._lease_seconds(task)
        steps = (await records.list_steps(lease["id"], task))["steps"]
        held = cast("NextTask", {**lease, "steps": {step["name"]: step["value"] for step in steps}})
        # `task run` sets it.
        if traceparent := os.environ.get("TRACEPARENT"):
            held["traceparent"] = traceparent
        claim = AsyncClaim(self._transport, records.name, task, held, seconds, now(), True)
        await claim._start()
        return claim

    @contextlib.asynccontextmanager
    async def hold_own(self) -> AsyncIterator[AsyncClaim]:
        """For a client with a lease token: that token's claim, for a block.

        Whoever claimed the task renews it, and releases it unless the block does.
        """
        claim = await self._borrow()
        try:
            with claim._span():
                async with claim._interruptible():
                    yield claim
        finally:
            await claim._hand_back()

    async def aclose(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
