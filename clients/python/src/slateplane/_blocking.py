"""The blocking client: each method runs its async twin's, and waits."""

import asyncio
import concurrent.futures
import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self, Unpack

from ._client import AsyncClient
from ._generated.routes import ClassRoutes, GatewayRoutes
from ._loop import (
    Blocking,
    blocking,
    blocking_iterator,
    in_thread,
    result_of,
    run,
    shared_loop,
    start,
)
from ._records import AsyncRecords
from ._settings import ClientOptions
from ._tasks.claim import AsyncClaim
from ._tasks.pool import WorkOptions
from ._tasks.steps import StepOptions
from ._tracing import step_span
from ._update import UpdateOptions
from .types import Record, Writes, Written

Updater = Callable[[Record], Writes | None]

STOP_CHECK_SECONDS = 0.1


class _Stop(asyncio.Event):
    """Counts as set as soon as the caller's event is, so that no job begins after that."""

    def __init__(self, callers: threading.Event) -> None:
        super().__init__()
        self._callers = callers

    def is_set(self) -> bool:
        return super().is_set() or self._callers.is_set()


class Claim(Blocking[AsyncClaim]):
    """A task that is held. Once the lease is lost, `lost` is set and changes raise `LeaseLost`."""

    def __init__(self, twin: AsyncClaim) -> None:
        super().__init__(twin)
        self.id = twin.id
        self.task = twin.task
        self.owner = twin.owner
        self.version = twin.version
        self.token = twin.token
        self.traceparent = twin.traceparent
        self.record = twin.record
        self.lost = twin.lost

    get = blocking(AsyncClaim.get)
    write = blocking(AsyncClaim.write)
    upload = blocking(AsyncClaim.upload)
    download = blocking(AsyncClaim.download)
    checkpoint = blocking(AsyncClaim.checkpoint)
    release = blocking(AsyncClaim.release)
    batch = blocking(AsyncClaim.batch)
    mcp_connection = blocking(AsyncClaim.mcp_connection)
    children = blocking(AsyncClaim.children)
    sleep = blocking(AsyncClaim.sleep)
    wait_for = blocking(AsyncClaim.wait_for)

    def step(self, name: str, action: Callable[[], object], **options: Unpack[StepOptions]) -> Any:
        """Runs `action` in this thread and saves its result, unless an earlier run has."""
        twin = self._twin
        with twin._step_named(name, options):
            if name in twin._saved:
                return twin._saved[name]
            if into := options.get("into"):
                run(twin._check_can_write(into))
            with step_span(name):
                return run(twin._save_result(name, action(), options))

    def update(self, updater: Updater, **options: Unpack[UpdateOptions]) -> Written:
        return run(self._twin.update(functools.partial(in_thread, updater), **options))


class Records(ClassRoutes[AsyncRecords]):
    """The records of one class. A refusal is raised as a `SlateplaneError`."""

    @property
    def name(self) -> str:
        return self._twin.name

    list = blocking_iterator(AsyncRecords.list)
    wait = blocking(AsyncRecords.wait)
    upload = blocking(AsyncRecords.upload)
    download = blocking(AsyncRecords.download)
    snapshot = blocking(AsyncRecords.snapshot)
    follow = blocking_iterator(AsyncRecords.follow)
    follow_pages = blocking_iterator(AsyncRecords.follow_pages)

    def update(self, id: str, updater: Updater, **options: Unpack[UpdateOptions]) -> Written:
        """Writes what `updater` makes of the record, and runs it again if what it read moved."""
        return run(self._twin.update(id, functools.partial(in_thread, updater), **options))

    @contextlib.contextmanager
    def hold(
        self,
        id: str,
        task: str,
        *,
        lease_seconds: float | None = None,
        evidence: str | None = None,
        token: bool = False,
        done: bool = True,
        retry_after_seconds: float | None = None,
    ) -> Iterator[Claim]:
        """Holds a task for a block, and renews the lease from another thread.

        The task is done when the block ends, unless `done` is false, and fails if the block raises.
        """
        claim = run(self._twin._take(id, task, lease_seconds, evidence, token, retry_after_seconds))
        with claim._span():
            try:
                run(claim._start())
                yield Claim(claim)
            except BaseException as error:
                run(claim._fail(error, False, retry_after_seconds))
                raise
            run(claim._succeed(done, retry_after_seconds))

    def work(
        self,
        task: str,
        job: Callable[[Claim], object],
        *,
        stop: threading.Event | None = None,
        **options: Unpack[WorkOptions],
    ) -> None:
        """Runs `job` in a thread as a block of `hold`, on one ready task after another.

        Setting `stop`, or Ctrl-C, ends the claiming, and the call waits for the jobs that run.
        """
        if "on_error" in options:
            options["on_error"] = functools.partial(in_thread, options["on_error"])

        async def run_job(claim: AsyncClaim) -> object:
            claim._never_interrupt()
            return await in_thread(job, Claim(claim))

        stopping = _Stop(stop or threading.Event())
        working = start(self._twin.work(task, run_job, stop=stopping, **options))
        try:
            while not working.done() and not stopping.is_set():
                concurrent.futures.wait([working], STOP_CHECK_SECONDS)
        finally:
            shared_loop().call_soon_threadsafe(stopping.set)
            result_of(working)


class Client(GatewayRoutes[AsyncClient]):
    """A gateway: at `url`, else at `SLATEPLANE_URL`. Threads may share one client."""

    def __init__(self, url: str | None = None, **options: Unpack[ClientOptions]) -> None:
        super().__init__(AsyncClient(url, **options))

    def records(self, class_name: str) -> Records:
        return Records(self._twin.records(class_name))

    @contextlib.contextmanager
    def hold_own(self) -> Iterator[Claim]:
        """For a client with a lease token: that token's claim, for a block.

        Whoever claimed the task renews it, and releases it unless the block does.
        """
        claim = run(self._twin._borrow())
        try:
            with claim._span():
                yield Claim(claim)
        finally:
            run(claim._hand_back())

    close = blocking(AsyncClient.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
