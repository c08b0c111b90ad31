"""The loops that agents would otherwise write around a class's routes."""

import asyncio
import contextlib
import functools
import math
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import TypedDict, Unpack, cast

from ._calls import checked_name
from ._files import DownloadOptions, FileContent, UploadOptions, download, upload_call
from ._generated.routes import AsyncClassRoutes, ListPageOptions
from ._loop import now
from ._retry import may_pass, retrying
from ._tasks.claim import AsyncClaim, cancellation_watch, check_times
from ._tasks.pool import Job, Pool, WorkOptions
from ._transport import Transport
from ._update import UpdateOptions, Updater, update
from ._values import Duration, to_seconds
from .errors import SlateplaneError
from .types import (
    DownloadedFile,
    Event,
    FieldState,
    FileInfo,
    HistoryPage,
    NextTask,
    Record,
    Snapshot,
    Written,
)

LONGEST_WAIT_SECONDS = 25
# A deadline, a last lapse and another record's failure end a task with no event in its history.
LOOK_EVERY_SECONDS = 5
DEAD_ENDS = ("failed", "cancelled")
ENDINGS = ("done", *DEAD_ENDS)


class FollowOptions(TypedDict, total=False):
    cursor: str | None
    field: str
    prefix: str
    limit: int
    namespace: str


class AsyncRecords(AsyncClassRoutes):
    """The records of one class. A refusal is raised as a `SlateplaneError`."""

    def __init__(self, transport: Transport, name: str) -> None:
        super().__init__(functools.partial(transport.invoke, name))
        self.name = name
        self._transport = transport

    async def list(self, **options: Unpack[ListPageOptions]) -> AsyncGenerator[Record, None]:
        """Every match, page after page."""
        while True:
            page = await self.list_page(**options)
            for record in page["records"]:
                yield record
            if page["next_cursor"] is None:
                return
            options["cursor"] = page["next_cursor"]

    async def upload(
        self, id: str, field: str, content: FileContent, **options: Unpack[UploadOptions]
    ) -> FileInfo:
        """Replaces the file in a field, under the rules of a write."""
        call = upload_call(self.name, content, {**options, "id": id, "field": field})
        stored: FileInfo = await self._transport.send(call)
        return stored

    async def download(
        self, id: str, field: str, **options: Unpack[DownloadOptions]
    ) -> DownloadedFile:
        given = {**options, "id": id, "field": field}
        return await download(self._transport.send, self.name, given)

    async def snapshot(self, **options: Unpack[ListPageOptions]) -> Snapshot:
        """Every match, with the cursor from which `follow` misses no later change."""
        page = await self.list_page(**options)
        records = page["records"]
        if page["next_cursor"] is not None:
            options["cursor"] = page["next_cursor"]
            records += [record async for record in self.list(**options)]
        return {"records": records, "history_cursor": page["history_cursor"]}

    async def follow_pages(
        self, id: str | None = None, **options: Unpack[FollowOptions]
    ) -> AsyncGenerator[HistoryPage, None]:
        """As `follow`, in pages that may be empty. Save `next_cursor` to resume after a restart."""
        read: Callable[..., Awaitable[HistoryPage]] = (
            self.feed if id is None else functools.partial(self.history, id)
        )
        page = await read(**options)
        while True:
            options["cursor"] = page["next_cursor"]
            yield page
            page = await retrying(lambda: read(wait=LONGEST_WAIT_SECONDS, **options), math.inf)

    async def follow(
        self, id: str | None = None, **options: Unpack[FollowOptions]
    ) -> AsyncGenerator[Event, None]:
        """Each event of the class, or of one record. Once it has started it outlasts any outage."""
        async with contextlib.aclosing(self.follow_pages(id, **options)) as pages:
            async for page in pages:
                for event in page["events"]:
                    yield event

    async def update(self, id: str, updater: Updater, **options: Unpack[UpdateOptions]) -> Written:
        """Writes what `updater` makes of the record, and runs it again if what it read moved."""
        return await update(
            lambda: self.get(id),
            lambda writes, premises: self.write(id, writes, premises=premises),
            updater,
            **options,
        )

    async def wait(
        self, id: str, task: str, *, timeout: Duration | None = None
    ) -> FieldState | None:
        """Gives the task's state once it has ended, or None after the timeout.

        It has ended when it is done, failed or cancelled, or when it is blocked by a failed or
        cancelled one, at any remove.
        """
        ends_at = math.inf if timeout is None else now() + to_seconds(timeout, "timeout")
        retries = math.inf if timeout is None else 0

        async def read_task(id: str, task: str) -> FieldState:
            return (await retrying(lambda: self.get(id, fields=[task]), retries))["fields"][task]

        # Taken before the first look, so that no change falls between the two.
        events = (await self.history(id, order="newest", limit=1))["events"]
        cursor = str(events[0]["version"] if events else 0)
        while True:
            state = await read_task(id, task)
            if "state" not in state:
                raise SlateplaneError(
                    "INVALID_REQUEST", f'task "{task}" is not a task.', {"path": "task"}
                )
            if state["state"] in ENDINGS or await _is_stranded(id, task, state, read_task):
                return state
            if (wait := min(ends_at - now(), LOOK_EVERY_SECONDS)) <= 0:
                return None
            read = functools.partial(self.history, id, cursor=cursor, wait=wait)
            cursor = (await retrying(read, retries))["next_cursor"]

    async def _lease_seconds(self, task: str) -> float:
        # With no such task the claim itself is refused, and says why.
        declared = (await self.describe())["fields"].get(task)
        return declared.get("lease_seconds", 1) if declared else 1

    async def _take(
        self,
        id: str,
        task: str,
        lease_seconds: float | None,
        evidence: str | None,
        token: bool,
        retry_after_seconds: float | None,
    ) -> AsyncClaim:
        check_times(lease_seconds, retry_after_seconds)
        if lease_seconds is None:
            lease_seconds = await self._lease_seconds(task)
        asked_at = now()
        lease = await self.claim(
            id, task, lease_seconds=lease_seconds, evidence=evidence, token=token or None
        )
        held = cast("NextTask", {**lease, "id": checked_name(id)})
        return AsyncClaim(self._transport, self.name, task, held, lease_seconds, asked_at)

    @contextlib.asynccontextmanager
    async def hold(
        self,
        id: str,
        task: str,
        *,
        lease_seconds: float | None = None,
        evidence: str | None = None,
        token: bool = False,
        done: bool = True,
        retry_after_seconds: float | None = None,
    ) -> AsyncIterator[AsyncClaim]:
        """Holds a task for a block, which is cancelled if the lease is lost.

        The task is done when the block ends, unless `done` is false, and fails if the block raises.
        """
        is_cancelled = cancellation_watch()
        claim = await self._take(id, task, lease_seconds, evidence, token, retry_after_seconds)
        with claim._span():
            await claim._start()
            try:
                async with claim._interruptible():
                    yield claim
                # Before 3.13, a TaskGroup that has failed leaves its task looking cancelled.
                if sys.version_info >= (3, 13) and is_cancelled():
                    claim._resume_cancellation()
            except BaseException as error:
                await claim._fail(error, is_cancelled(), retry_after_seconds)
                raise
            await claim._succeed(done, retry_after_seconds)

    async def work(
        self,
        task: str,
        job: Job,
        *,
        stop: asyncio.Event | None = None,
        **options: Unpack[WorkOptions],
    ) -> None:
        """Runs `job` as a block of `hold`, on one ready task after another, until `stop` is set."""
        await Pool(self._transport, self.name, task, job, stop or asyncio.Event(), options).run()


async def _is_stranded(
    id: str, task: str, state: FieldState, read_task: Callable[[str, str], Awaitable[FieldState]]
) -> bool:
    """`waiting_for` names only direct blockers, so those that are blocked are read in turn."""
    seen, blocked = {(id, task)}, [(id, task, state)]
    while blocked:
        id, task, state = blocked.pop()
        blockers = state.get("waiting_for", [])
        if any(each.get("state") in DEAD_ENDS for each in blockers):
            return True
        for each in blockers:
            address = (each.get("id", id), each.get("task", task))
            if each.get("state") == "blocked" and address not in seen:
                seen.add(address)
                try:
                    blocked.append((*address, await read_task(*address)))
                except SlateplaneError as error:
                    # A blocker may have gone since, or be out of the caller's reach.
                    if may_pass(error):
                        raise
    return False
