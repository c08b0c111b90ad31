"""A lease that renews itself, and the changes made under it."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from typing import TypeVar, Unpack
from urllib.parse import urlencode

from ._encode import UNSTORABLE, path
from ._routes import AsyncRoutes, ReleaseOptions, WriteOptions
from ._transport import through_outages
from ._update import UpdateOptions, Updater, update
from .errors import LeaseLost, SlateplaneError
from .types import Checkpoint, Lease, Premises, Record, Writes, Written

Result = TypeVar("Result")

LONGEST_REASON = 2000
LAST_RELEASE_SECONDS = 10


class AsyncClaim:
    """A task that is held. Once the lease is lost, each change through it raises `LeaseLost`."""

    def __init__(
        self,
        routes: AsyncRoutes,
        task: str,
        id: str,
        lease: Lease,
        seconds: float,
        asked_at: float,
        record: Record | None = None,
    ) -> None:
        self.id = id
        self.task = task
        self.owner = lease["owner"]
        self.version = lease["version"]
        """The fence. It grows with each claim, so other systems can refuse a former holder too."""
        self.record = record
        """The `fields` that `work` was asked for, as they were at the claim."""
        self.lost = threading.Event()
        """Set when the lease is lost, or could not be renewed in time."""
        self._routes = routes
        self._seconds = seconds
        # The lease began no earlier, whatever the two clocks say.
        self._renewed_at = asked_at
        self._renewing: asyncio.Task[None] | None = None
        self._interruption: asyncio.Timeout | None = None
        self._loss: Exception | None = None
        self._is_released = False

    async def get(self, *, fields: Sequence[str] | None = None) -> Record:
        return await self._routes.get(self.id, fields=fields)

    async def write(self, writes: Writes, **options: Unpack[WriteOptions]) -> Written:
        options["premises"] = self._with_fence(options.get("premises"))
        return await self._watching(self._routes.write(self.id, writes, **options))

    async def update(self, updater: Updater, **options: Unpack[UpdateOptions]) -> Written:
        return await update(
            self.get,
            lambda writes, premises: self.write(writes, premises=premises),
            updater,
            **options,
        )

    async def checkpoint(
        self, role: str, sections: Mapping[str, str], *, premises: Premises | None = None
    ) -> Checkpoint:
        fenced = self._with_fence(premises)
        return await self._watching(
            self._routes.checkpoint(self.id, role, sections, premises=fenced)
        )

    async def release(self, **options: Unpack[ReleaseOptions]) -> None:
        """Gives the task up now and on these terms, whatever the job does next."""
        if self._is_released:
            return
        self._stop_renewing()
        try:
            await self._watching(self._routes.release(self.id, self.task, self.version, **options))
        except SlateplaneError:
            # A hand-off that is refused leaves the task held.
            self._keep_renewing()
            raise
        self._is_released = True

    async def mcp_connection(self) -> tuple[str, dict[str, str]]:
        """The URL and headers of the class's MCP tools, for a model to write under this fence."""
        transport, name = self._routes._transport, self._routes.name
        fence = {"class": name, "id": self.id, "field": self.task, "version": self.version}
        headers = await transport.credentials.headers() | {"Slateplane-Fence": urlencode(fence)}
        return transport.url + path("mcp", "classes", name), headers

    def _with_fence(self, premises: Premises | None) -> Premises:
        return {**(premises or {}), self.task: self.version}

    async def _watching(self, change: Awaitable[Result]) -> Result:
        try:
            return await change
        except LeaseLost as loss:
            if loss.details.get("field", self.task) == self.task:
                self._lose(loss)
            raise

    def _lose(self, loss: Exception) -> None:
        if self._loss or self._is_released:
            return
        self._loss = loss
        self.lost.set()
        self._stop_renewing()
        if self._interruption:
            self._interruption.reschedule(0)

    async def _renew(self) -> None:
        sent_at = time.monotonic()
        await self._routes.renew(self.id, self.task, self.version, lease_seconds=self._seconds)
        self._renewed_at = sent_at

    def _time_left(self, part: float = 1) -> float:
        return self._renewed_at + self._seconds * part - time.monotonic()

    async def _renew_forever(self) -> None:
        try:
            while True:
                await asyncio.sleep(self._time_left(1 / 3))
                async with asyncio.timeout(self._time_left()):
                    await through_outages(self._renew)
        except TimeoutError:
            message = "The lease ran out before it could be renewed. Stop this work."
            self._lose(LeaseLost("LEASE_LOST", message))
        except Exception as error:
            self._lose(error)

    def _keep_renewing(self) -> None:
        if not self._loss:
            self._renewing = asyncio.create_task(self._renew_forever())

    def _stop_renewing(self) -> None:
        if self._renewing:
            self._renewing.cancel()

    async def _start(self) -> None:
        # After a long wait for a task, only a renewal tells how much of the lease is left.
        if self._time_left(1 / 3) < 0:
            await self._renew()
        self._keep_renewing()

    async def _finish(
        self, error: BaseException | None, done: bool, retry_after_seconds: float | None
    ) -> None:
        """Releases the task as the job's end says. It raises only if the job did not."""
        try:
            if error is None and self._loss:
                raise self._loss
            if error is None:
                await self.release(done=done)
            elif not isinstance(self._loss, LeaseLost):
                await self._release_after(error, retry_after_seconds)
        finally:
            self._stop_renewing()

    async def _release_after(self, error: BaseException, retry_after_seconds: float | None) -> None:
        terms: ReleaseOptions = {}
        # A cancellation or Ctrl-C is a shutdown, and no fault of the task's.
        if isinstance(error, Exception):
            reason = UNSTORABLE.sub("\ufffd", f"{type(error).__name__}: {error}"[:LONGEST_REASON])
            terms = {"failed": True, "evidence": reason, "retry_after_seconds": retry_after_seconds}
        # The job's error is the one to report, and a lease that cannot be released lapses.
        with contextlib.suppress(Exception):
            async with asyncio.timeout(LAST_RELEASE_SECONDS):
                await self.release(**terms)

    @contextlib.asynccontextmanager
    async def _held(self, done: bool, retry_after_seconds: float | None) -> AsyncIterator[None]:
        """Renews the lease around a block, and cancels the block if the lease is lost."""
        await self._start()
        try:
            async with asyncio.timeout(None) as self._interruption:
                try:
                    yield
                finally:
                    self._interruption = None
        except BaseException as error:
            await self._finish(error, done, retry_after_seconds)
            if self._loss and isinstance(error, TimeoutError):
                raise self._loss from None
            raise
        await self._finish(None, done, retry_after_seconds)
