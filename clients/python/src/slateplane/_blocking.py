"""The blocking client: each method runs its async twin's, and waits."""

import asyncio
import concurrent.futures
import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Self, Unpack

from ._claim import AsyncClaim
from ._client import Connection, classes, whoami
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
from ._update import UpdateOptions
from ._work import WorkOptions
from .types import Caller, ClassDescription, Record, Writes, Written

Updater = Callable[[Record], Writes | None]

STOP_CHECK_SECONDS = 0.1


class Claim(Blocking[AsyncClaim]):
    """A task that is held. Once the lease is lost, `lost` is set and changes raise `LeaseLost`."""

    def __init__(self, twin: AsyncClaim) -> None:
        super().__init__(twin)
        self.id = twin.id
        self.task = twin.task
        self.owner = twin.owner
        self.version = twin.version
        self.record = twin.record
        self.lost = twin.lost

    get = blocking(AsyncClaim.get)
    write = blocking(AsyncClaim.write)
    checkpoint = blocking(AsyncClaim.checkpoint)
    release = blocking(AsyncClaim.release)
    mcp_connection = blocking(AsyncClaim.mcp_connection)

    def update(self, updater: Updater, **options: Unpack[UpdateOptions]) -> Written:
        return run(self._twin.update(functools.partial(in_thread, updater), **options))


class Records(Blocking[AsyncRecords]):
    """The records of one class. A refusal is raised as a `SlateplaneError`."""

    @property
    def name(self) -> str:
        return self._twin.name

    describe = blocking(AsyncRecords.describe)
    create = blocking(AsyncRecords.create)
    get = blocking(AsyncRecords.get)
    list = blocking_iterator(AsyncRecords.list)
    list_page = blocking(AsyncRecords.list_page)
    snapshot = blocking(AsyncRecords.snapshot)
    write = blocking(AsyncRecords.write)
    delete = blocking(AsyncRecords.delete)
    checkpoint = blocking(AsyncRecords.checkpoint)
    claim = blocking(AsyncRecords.claim)
    claim_next = blocking(AsyncRecords.claim_next)
    claim_many = blocking(AsyncRecords.claim_many)
    renew = blocking(AsyncRecords.renew)
    release = blocking(AsyncRecords.release)
    reopen = blocking(AsyncRecords.reopen)
    cancel = blocking(AsyncRecords.cancel)
    counts = blocking(AsyncRecords.counts)
    batch = blocking(AsyncRecords.batch)
    history = blocking(AsyncRecords.history)
    feed = blocking(AsyncRecords.feed)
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
        done: bool = True,
        retry_after_seconds: float | None = None,
    ) -> Iterator[Claim]:
        """Holds a task for a block, and renews the lease from another thread.

        The task is done when the block ends, unless `done` is false, and fails if the block raises.
        """
        claim = run(self._twin._take(id, task, lease_seconds, evidence))
        try:
            run(claim._start())
            yield Claim(claim)
        except BaseException as error:
            run(claim._finish(error, done, retry_after_seconds))
            raise
        run(claim._finish(None, done, retry_after_seconds))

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
        if stop and stop.is_set():
            return
        if "on_error" in options:
            options["on_error"] = functools.partial(in_thread, options["on_error"])
        stopping = asyncio.Event()
        working = start(
            self._twin.work(
                task, lambda claim: in_thread(job, Claim(claim)), stop=stopping, **options
            )
        )
        try:
            while not working.done() and not (stop and stop.is_set()):
                concurrent.futures.wait([working], STOP_CHECK_SECONDS)
        finally:
            shared_loop().call_soon_threadsafe(stopping.set)
            result_of(working)


class Client(Connection):
    """A gateway. Threads may share one client."""

    def records(self, class_name: str) -> Records:
        return Records(AsyncRecords(self._transport, class_name))

    def whoami(self) -> Caller:
        return run(whoami(self._transport))

    def classes(self) -> list[ClassDescription]:
        """The classes in which the caller has a role."""
        return run(classes(self._transport))

    def close(self) -> None:
        run(self._transport.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
