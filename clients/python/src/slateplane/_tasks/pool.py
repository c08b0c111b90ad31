"""A pool of workers on one task of a class. docs/contexts/pools.md has its rules."""

import asyncio
import contextlib
import contextvars
import inspect
import itertools
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypedDict

from .._batcher import ALONE, Gathering, Member, send_alone
from .._calls import Call, make_call
from .._loop import now
from .._retry import may_pass, short_pause
from .._transport import Transport
from ..errors import LeaseLost, SlateplaneError, Waiting
from ..types import Where
from .claim import AsyncClaim, cancellation_watch, check_times, is_shutdown
from .lease import Exchange
from .steps import check_can_write

WAIT_SECONDS = 20
RETRY_AFTER_SECONDS = 30
LONGEST_PAUSE_SECONDS = 1
LAST_ANSWER_SECONDS = 2
MOST_CLAIMS = 100
SMALL_POOL = 8
# The gateway makes this many changes in one commit.
LARGEST_EXCHANGE = 64

Job = Callable[[AsyncClaim], Awaitable[object]]
ErrorListener = Callable[[Exception, str | None], object]

logger = logging.getLogger("slateplane")


class WorkOptions(TypedDict, total=False):
    concurrency: int
    """Jobs at once. Default: 1."""
    drain: bool
    """Returns once no task is ready and no job is running, instead of waiting for more."""
    retry_after_seconds: float | None
    """How long a task is passed over after its job raises. Default: its backoff, or else 30."""
    on_error: ErrorListener
    """Hears of each failed job, with its record's id, and of each outage. Default: the log."""
    into: str | None
    """A field that gets what the job returns, in the commit that marks the task done."""
    where: Where | None
    fields: Sequence[str] | None
    """These come with each claim, as `claim.record`."""
    lease_seconds: float | None
    evidence: str | None
    max_attempts: int | None
    token: bool
    """Gives each claim a `token`, which acts on that claim alone."""


def _log_error(error: Exception, id: str | None) -> None:
    message = "cannot claim a task" if id is None else f"the job for {id!r} failed"
    logger.error("%s", message, exc_info=error)


class Pool:
    def __init__(
        self,
        transport: Transport,
        class_name: str,
        task: str,
        job: Job,
        stop: asyncio.Event,
        options: WorkOptions,
    ) -> None:
        self._transport = transport
        self._class_name = class_name
        self._task = task
        self._job = job
        self._stop = stop
        self._concurrency = options.pop("concurrency", 1)
        self._drain = options.pop("drain", False)
        self._retry_after_seconds = options.pop("retry_after_seconds", None)
        self._into = options.pop("into", None)
        self._on_error = options.pop("on_error", _log_error)
        if not isinstance(self._concurrency, int) or self._concurrency < 1:
            raise ValueError("concurrency must be 1 or more")
        check_times(options.get("lease_seconds"), self._retry_after_seconds)
        if misplaced := options.keys() & {"wait", "limit", "idempotency_key"}:
            raise TypeError(f"work() has no option {min(misplaced)!r}")
        self._terms = make_call(class_name, "claim_next", {**options, "field": task}).inputs

        self._context = contextvars.copy_context()
        self._is_cancelled = cancellation_watch()
        # A large pool works in halves, so that one is at the gateway while the other is here.
        half = min(max(SMALL_POOL, math.ceil(self._concurrency / 2)), LARGEST_EXCHANGE)
        self._finished = Gathering(self._start_exchange, half)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changed = asyncio.Event()
        self._workers_in_use = 0
        """Those with a job, and those for which a claim is on its way."""
        self._in_job: set[asyncio.Task[Any]] = set()
        self._has_cancelled_jobs = False
        self._cut_offs: dict[asyncio.Timeout, float] = {}
        """For each claim on its way, the seconds that it gets to answer if the pool stops."""
        self._has_backlog = True
        self._has_stopped = False
        self._fatal: BaseException | None = None

    async def run(self) -> None:
        """Returns or raises only when every job has ended and its outcome is delivered."""
        watching = asyncio.create_task(self._stop.wait())
        watching.add_done_callback(lambda _: self._stop_claiming())
        self._spawn(self._claim_for_free_workers())
        try:
            await self._until_idle()
        except asyncio.CancelledError:
            self._stop_claiming()
            self._has_cancelled_jobs = True
            for job in self._in_job:
                job.cancel()
            await self._until_idle()
            raise
        finally:
            watching.cancel()
        if self._fatal is not None:
            raise self._fatal

    async def _until_idle(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    @property
    def _is_stopping(self) -> bool:
        return self._has_stopped or self._stop.is_set() or self._is_cancelled()

    def _stop_claiming(self) -> None:
        if not self._has_stopped:
            self._has_stopped = True
            self._changed.set()
            for cut_off, seconds in self._cut_offs.items():
                cut_off.reschedule(asyncio.get_running_loop().time() + seconds)

    def _spawn(self, work: Coroutine[Any, Any, object], workers: int = 0) -> None:
        """Runs a part of the pool, with `workers` set aside for it. If it raises, the pool ends."""

        async def guarded() -> None:
            try:
                await work
            except BaseException as error:
                if self._fatal is None:
                    self._fatal = error
                self._stop_claiming()

        def on_done(task: asyncio.Task[None]) -> None:
            work.close()
            self._tasks.discard(task)
            self._workers_in_use -= workers
            self._changed.set()

        # One job's context variables must not reach the job that follows it.
        task = asyncio.create_task(guarded(), context=self._context.copy())
        task.add_done_callback(on_done)
        self._tasks.add(task)
        self._workers_in_use += workers

    async def _claim_for_free_workers(self) -> None:
        async with self._until_stopped(0):
            await self._read_terms()
        is_held_back = False
        while not self._is_stopping:
            self._changed.clear()
            free = self._concurrency - self._workers_in_use
            if free <= 0:
                await self._changed.wait()
                continue
            # While there is a backlog a claim does not wait, so a stop need not cut it off.
            wait = 0 if self._drain or self._has_backlog else WAIT_SECONDS
            if self._drain and is_held_back:
                # Only a moment, since other pools may take the last of those tasks.
                wait = 1
            answer = await self._claim(self._claim_call(min(free, MOST_CLAIMS), wait))
            is_empty = answer.get("claims") == []
            # Tasks are ready, but a limit or a pause keeps them from this claim.
            is_held_back = is_empty and answer.get("held_back", False)
            if self._drain and is_empty and not is_held_back:
                # A job that was running when the claim was sent may have made other tasks ready.
                if free == self._concurrency:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(LONGEST_PAUSE_SECONDS):
                        await self._changed.wait()

    async def _read_terms(self) -> None:
        """The lease is timed on this machine's own clock, so its length must be known."""
        while True:
            try:
                described = await self._transport.invoke(self._class_name, "describe_class", {})
                break
            except SlateplaneError as error:
                # A wrong URL must not look like an outage.
                is_wrong = error.code == "BAD_RESPONSE" or (self._drain and error.status is None)
                if is_wrong or not may_pass(error):
                    raise
                await self._report(error, None)
            await asyncio.sleep(LONGEST_PAUSE_SECONDS)
        if self._into is not None:
            check_can_write(described, self._into)
        # With no such task the claim itself is refused, and says why.
        declared = described["fields"].get(self._task, {})
        self._terms.setdefault("lease_seconds", declared.get("lease_seconds", 1))
        # With no delay at all, a job that always raises would be tried without a break.
        if self._retry_after_seconds is None and "backoff_seconds" not in declared:
            self._retry_after_seconds = RETRY_AFTER_SECONDS

    @contextlib.asynccontextmanager
    async def _until_stopped(self, seconds: float) -> AsyncIterator[asyncio.Timeout]:
        """Cuts the block off this long after the pool has stopped."""
        try:
            async with asyncio.timeout(seconds if self._has_stopped else None) as cut_off:
                self._cut_offs[cut_off] = seconds
                try:
                    yield cut_off
                finally:
                    del self._cut_offs[cut_off]
        except TimeoutError:
            if not cut_off.expired():
                raise

    def _claim_call(self, limit: int, wait: float = 0) -> Call:
        given = {**self._terms, "limit": limit, "wait": wait or None}
        return make_call(self._class_name, "claim_next", given)

    async def _claim(self, call: Call, releases: Sequence[Member] = ()) -> dict[str, Any]:
        """Starts a job for each task that the call brings. Gives its answer, or {} for none."""
        asked_at, seconds = now(), self._terms["lease_seconds"]
        answer: dict[str, Any] = {}
        async with self._until_stopped(0 if "wait" in call.inputs else LAST_ANSWER_SECONDS) as cut:
            for attempt in itertools.count():
                try:
                    # A reply that is lost in silence must be asked for again while its leases live.
                    timeout = seconds / 2 * 2 ** min(attempt, 20)
                    answer = await self._attempt_claim(call, () if attempt else releases, timeout)
                    break
                except LeaseLost:
                    # An earlier attempt's reply was lost, and its leases have ended since.
                    break
                except Exception as error:
                    if not may_pass(error):
                        raise
                    # That attempt may have taken leases, which only a repeat can tell.
                    self._cut_offs[cut] = LAST_ANSWER_SECONDS
                    if (attempt + 1) % (self._transport.settings.retries + 1) == 0:
                        self._spawn(self._report(error, None))
                    await asyncio.sleep(short_pause(error, attempt, LONGEST_PAUSE_SECONDS))
        for lease in answer.get("claims", []):
            claim = AsyncClaim(
                self._transport, self._class_name, self._task, lease, seconds, asked_at
            )
            self._spawn(self._run_job(claim), workers=1)
        self._has_backlog = answer.get("claims") != []
        return answer

    async def _attempt_claim(
        self, call: Call, releases: Sequence[Member], seconds: float
    ) -> dict[str, Any]:
        answer: Any = ALONE
        if releases:
            claimed = asyncio.get_running_loop().create_future()
            try:
                await self._transport.attempt_together([*releases, (call, claimed)], seconds)
            finally:
                send_alone(releases)
            answer = await claimed
        if answer is ALONE:
            answer = await self._transport.attempt(call, seconds)
        if not isinstance(answer, dict) or "claims" not in answer:
            raise SlateplaneError("BAD_RESPONSE", "The reply to a claim is not a gateway's.")
        return answer

    def _start_exchange(self, releases: list[Member]) -> None:
        """Releases the jobs that ended together, in the request that claims their successors."""
        if self._is_stopping:
            send_alone(releases)
        else:
            self._spawn(self._claim(self._claim_call(len(releases)), releases), len(releases))

    @property
    def _exchange(self) -> Exchange | None:
        return self._finished.add if self._has_backlog and not self._is_stopping else None

    async def _run_job(self, claim: AsyncClaim) -> None:
        try:
            if not self._is_stopping:
                await claim._start()
            if self._is_stopping:
                await claim._give_back()
                return
            with claim._span():
                try:
                    result = await self._run_interruptibly(claim)
                    if self._into is not None and result is not None:
                        await claim._release_with(self._into, result, self._exchange)
                except BaseException as error:
                    await claim._fail(error, self._is_cancelled(), self._retry_after_seconds)
                    raise
                await claim._succeed(True, self._retry_after_seconds, self._exchange)
        except Exception as error:
            await self._report(error, claim.id)
        except BaseException as error:
            if is_shutdown(error, self._is_cancelled()):
                raise
            if isinstance(error, Waiting) and error.version == claim.version:
                return
            failure = RuntimeError(f"the job ended in {type(error).__name__}")
            failure.__cause__ = error
            await self._report(failure, claim.id)

    async def _run_interruptibly(self, claim: AsyncClaim) -> object:
        task = asyncio.current_task()
        assert task
        self._in_job.add(task)
        try:
            async with claim._interruptible():
                result = await self._job(claim)
            # A loop that shuts down cancels the job itself, maybe before the pool hears of it.
            if self._has_cancelled_jobs or (self._is_cancelled() and task.cancelling()):
                claim._resume_cancellation()
            return result
        except BaseException as error:
            # At once, so that no task is claimed while this one is being freed.
            if is_shutdown(error, self._is_cancelled()):
                self._stop_claiming()
            raise
        finally:
            self._in_job.discard(task)

    async def _report(self, error: Exception, id: str | None) -> None:
        if inspect.isawaitable(heard := self._on_error(error, id)):
            await heard
