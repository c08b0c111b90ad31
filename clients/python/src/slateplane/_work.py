"""A pool of workers on one task of a class."""

import asyncio
import inspect
import logging
import time
from collections.abc import Awaitable, Callable

from ._claim import AsyncClaim
from ._routes import AsyncRoutes, QueueOptions
from .errors import SlateplaneError

WAIT_SECONDS = 20
OUTAGE_PAUSE_SECONDS = 1
RETRY_AFTER_SECONDS = 30

Job = Callable[[AsyncClaim], Awaitable[object]]
ErrorListener = Callable[[Exception, str | None], object]

logger = logging.getLogger("slateplane")


class WorkOptions(QueueOptions, total=False):
    concurrency: int
    """Jobs at once. Default: 1."""
    drain: bool
    """Returns once no task is ready, instead of waiting for more."""
    retry_after_seconds: float
    """How long a task is passed over after its job raises. Default: its backoff, or else 30."""
    on_error: ErrorListener
    """Hears of each failed job, with its record's id, and of each outage. Default: the log."""


def _log_error(error: Exception, id: str | None) -> None:
    message = "cannot claim a task" if id is None else f"the job for {id!r} failed"
    logger.error("%s", message, exc_info=error)


class Workers:
    def __init__(self, routes: AsyncRoutes, task: str, job: Job, options: WorkOptions) -> None:
        self._routes = routes
        self._task = task
        self._job = job
        self._concurrency = options.pop("concurrency", 1)
        self._drain = options.pop("drain", False)
        self._retry_after_seconds = options.pop("retry_after_seconds", None)
        self._on_error = options.pop("on_error", _log_error)
        self._queue: QueueOptions = options
        self._is_settled = False
        if self._concurrency < 1:
            raise ValueError("concurrency must be 1 or more")

    async def run(self, stop: asyncio.Event | None) -> None:
        """Returns or raises only when every job has ended."""
        is_stopping = asyncio.Event()
        claiming: set[asyncio.Task[AsyncClaim | None]] = set()

        def stop_claiming() -> None:
            is_stopping.set()
            for call in claiming:
                call.cancel()

        async def watch(stop: asyncio.Event) -> None:
            await stop.wait()
            stop_claiming()

        async def worker() -> None:
            while not is_stopping.is_set():
                call = asyncio.create_task(self._claim())
                claiming.add(call)
                try:
                    await asyncio.wait([call])
                    claim = None if call.cancelled() else call.result()
                    if claim:
                        await self._run_job(claim)
                    elif self._drain:
                        return
                except BaseException:
                    stop_claiming()
                    raise
                finally:
                    claiming.discard(call)

        watching = asyncio.create_task(watch(stop or asyncio.Event()))
        try:
            workers = [worker() for _ in range(self._concurrency)]
            outcomes = await asyncio.gather(*workers, return_exceptions=True)
        finally:
            watching.cancel()
        for outcome in outcomes:
            if outcome is not None:
                raise outcome

    async def _settle_terms(self) -> None:
        """The lease is timed on this machine's own clock, so its length must be known."""
        # With no such task the claim itself is refused, and says why.
        task = (await self._routes.describe())["fields"].get(self._task, {})
        self._queue.setdefault("lease_seconds", task.get("lease_seconds", 1))
        if self._retry_after_seconds is None and "backoff_seconds" not in task:
            self._retry_after_seconds = RETRY_AFTER_SECONDS
        self._is_settled = True

    async def _claim(self) -> AsyncClaim | None:
        try:
            if not self._is_settled:
                await self._settle_terms()
            asked_at = time.monotonic()
            wait = 0 if self._drain else WAIT_SECONDS
            lease = await self._routes.claim_next(self._task, wait=wait, **self._queue)
        except SlateplaneError as error:
            if self._drain or not error.is_transient:
                raise
            await self._report(error, None)
            await asyncio.sleep(OUTAGE_PAUSE_SECONDS)
            return None
        if lease is None:
            return None
        seconds, record = self._queue["lease_seconds"], lease.get("record")
        return AsyncClaim(self._routes, self._task, lease["id"], lease, seconds, asked_at, record)

    async def _run_job(self, claim: AsyncClaim) -> None:
        try:
            async with claim._held(True, self._retry_after_seconds):
                await self._job(claim)
        except Exception as error:
            await self._report(error, claim.id)

    async def _report(self, error: Exception, id: str | None) -> None:
        if inspect.isawaitable(heard := self._on_error(error, id)):
            await heard
