"""A task that is held: the changes made under its fence, and what the end of its job means."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, NoReturn, Unpack
from urllib.parse import quote, urlencode

from .._calls import Call, premise_list
from .._files import FileContent, UploadOptions, download, upload_call
from .._generated.routes import ROUTES, CheckpointOptions, GetOptions, ReleaseOptions, WriteOptions
from .._loop import Exit, despite_cancellation, spawn
from .._tracing import job_span
from .._transport import Transport
from .._update import UpdateOptions, Updater, update
from ..errors import Conflict, LeaseLost, SlateplaneError, Waiting
from ..types import (
    BatchResult,
    Checkpoint,
    DownloadedFile,
    FileInfo,
    NextTask,
    Record,
    Writes,
    Written,
)
from .failure import failure_text
from .lease import Exchange, LeaseKeeper
from .steps import AsyncSteps

SHUTDOWNS = (SystemExit, KeyboardInterrupt, GeneratorExit, Exit)


def is_shutdown(error: BaseException, is_cancelled: bool) -> bool:
    """Whether a job ended through no fault of its task's.

    Awaiting a helper that was cancelled raises `CancelledError` too, and that is a failure.
    """
    kinds = (*SHUTDOWNS, asyncio.CancelledError) if is_cancelled else SHUTDOWNS
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(kinds) is not None
    return isinstance(error, kinds)


def cancellation_watch() -> Callable[[], bool]:
    """Gives a function that tells whether the current task has been cancelled since."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    return lambda: task.cancelling() > before


def check_times(lease_seconds: object, retry_after_seconds: object) -> None:
    """The client times the first itself, and sends the second only once a job has failed."""

    def refuse(name: str, least: str) -> SlateplaneError:
        message = f"{name} must be a number of seconds, {least}."
        return SlateplaneError("INVALID_REQUEST", message, {"path": name})

    lease, delay = 1 if lease_seconds is None else lease_seconds, retry_after_seconds or 0
    if not (isinstance(lease, int | float) and lease > 0):
        raise refuse("lease_seconds", "more than 0")
    if not (isinstance(delay, int | float) and delay >= 0):
        raise refuse("retry_after_seconds", "0 or more")


class AsyncClaim(AsyncSteps):
    """A task that is held. Once the lease is lost, each change through it raises `LeaseLost`."""

    def __init__(
        self,
        transport: Transport,
        class_name: str,
        task: str,
        lease: NextTask,
        seconds: float,
        asked_at: float,
        is_borrowed: bool = False,
    ) -> None:
        """A claim is borrowed if the transport has only its lease token."""
        super().__init__(lease.get("steps", {}))
        self.id = lease["id"]
        self.task = task
        self.owner = lease["owner"]
        self.version = lease["version"]
        """The fence. It grows with each claim, so other systems can refuse a former holder too."""
        self.token = lease.get("token")
        """If it was claimed with `token=True`: a bearer token for this claim alone."""
        self.traceparent = lease.get("traceparent")
        """The W3C trace context in which the record was created, if it had one."""
        self.record = lease.get("record")
        """The `fields` that `work` was asked for, as they were at the claim."""
        held = {"id": self.id, "field": task, "version": self.version}
        self._keeper = LeaseKeeper(
            transport, class_name, held, seconds, asked_at, is_borrowed, has_token=bool(self.token)
        )
        self._keeper.expect_end(lease)
        self.lost = self._keeper.lost
        """Set when the lease is lost, or could not be renewed in time."""
        self._settings = transport.settings
        self._class_name = class_name
        self._changes: set[asyncio.Future[Any]] = set()
        """One for each change that is under way, so that the release does not overtake it."""
        self._wait: asyncio.Task[Any] | None = None
        """The release with which the job has begun to wait."""

    async def get(self, **options: Unpack[GetOptions]) -> Record:
        call = self._keeper.call("get_record", {**options, "id": self.id})
        record: Record = await self._keeper.send(call)
        return record

    async def write(self, writes: Writes, **options: Unpack[WriteOptions]) -> Written:
        written: Written = await self._fenced("write", {**options, "writes": writes})
        return written

    async def upload(
        self, field: str, content: FileContent, **options: Unpack[UploadOptions]
    ) -> FileInfo:
        given = self._with_fence({**options, "field": field})
        stored: FileInfo = await self._change(upload_call(self._class_name, content, given))
        return stored

    async def download(self, field: str) -> DownloadedFile:
        return await download(self._keeper.send, self._class_name, {"id": self.id, "field": field})

    async def update(self, updater: Updater, **options: Unpack[UpdateOptions]) -> Written:
        return await update(
            self.get,
            lambda writes, premises: self.write(writes, premises=premises),
            updater,
            **options,
        )

    async def checkpoint(
        self, role: str, sections: Mapping[str, str], **options: Unpack[CheckpointOptions]
    ) -> Checkpoint:
        given = {**options, "role": role, "sections": sections}
        saved: Checkpoint = await self._fenced("checkpoint", given)
        return saved

    async def release(self, **options: Unpack[ReleaseOptions]) -> None:
        """Gives the task up now and on these terms, whatever the job does next.

        If the terms are refused, as for a conflict, the task is still held.
        """
        self._raise_if_waiting()
        await self._release(self._keeper.call("release", {**options, **self._keeper.held}))

    async def batch(
        self,
        calls: Sequence[Mapping[str, Any]],
        *,
        atomic: bool = True,
        idempotency_key: str | None = None,
    ) -> list[BatchResult]:
        """Makes all of these calls or none, and none without the lease.

        A call with no `id` is about this record, and a bare `release` is this claim's.
        """
        if not atomic:
            message = (
                "atomic cannot be false: a claim's batch commits under its fence, or not at all."
            )
            raise SlateplaneError("INVALID_REQUEST", message, {"path": "atomic"})
        self._raise_if_waiting()
        held = self._keeper.held
        members = [self._with_defaults(call) for call in calls]
        releases = any(({"operation": "release"} | held).items() <= m.items() for m in members)
        is_fenced = releases or self._keeper.is_borrowed
        fence = [] if is_fenced else [self._keeper.renewal | {"operation": "renew"}]
        given = {"calls": members + fence, "atomic": True, "idempotency_key": idempotency_key}
        call = self._keeper.call("batch", given)
        answer = await self._release(call) if releases else None
        # After an earlier release there is no answer yet, and the gateway's refusal says why.
        results: list[BatchResult] = (answer or await self._change(call))["results"]
        return results[: len(members)]

    async def mcp_connection(self) -> tuple[str, dict[str, str]]:
        """The URL and headers of the class's MCP tools, for a model to write under this fence.

        With a lease token, they hold that in place of the client's own.
        """
        fence = urlencode({"class": self._class_name, **self._keeper.held})
        headers = await self._settings.credentials.headers() | {"Slateplane-Fence": fence}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        return f"{self._settings.url}/mcp/classes/{quote(self._class_name, safe='')}", headers

    def _span(self) -> contextlib.AbstractContextManager[None]:
        return job_span(self._class_name, self.task, self.id, self.traceparent)

    def _with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        call = dict(given)
        operation = str(call.get("operation"))
        if operation in ROUTES and "{id}" in ROUTES[operation].path:
            call.setdefault("id", self.id)
        is_own = call.get("id") == self.id and call.get("field", self.task) == self.task
        return self._keeper.held | call if operation == "release" and is_own else call

    async def _fenced(self, operation: str, given: Mapping[str, Any]) -> Any:
        return await self._change(self._keeper.call(operation, self._with_fence(given)))

    def _with_fence(self, given: Mapping[str, Any]) -> dict[str, Any]:
        others = [p for p in premise_list(given.get("premises") or {}) if p["field"] != self.task]
        premises = [*others, {"field": self.task, "version": self.version}]
        return {**given, "id": self.id, "premises": premises}

    def _raise_if_waiting(self) -> None:
        if self._wait:
            raise Waiting(self.version)

    def _raise_unless_held(self) -> None:
        self._raise_if_waiting()
        self._keeper.raise_if_lost()
        if self._keeper.is_released:
            raise LeaseLost("LEASE_LOST", "This job has released its task. Stop this work.")

    def _resume_cancellation(self) -> None:
        """A job that caught its cancellation may have returned early, so it is not done."""
        if not (self._wait or self._keeper.is_released):
            raise asyncio.CancelledError

    async def _read(self, operation: str, given: Mapping[str, Any]) -> Any:
        own = {name: self._keeper.held[name] for name in ROUTES[operation].arguments}
        return await self._keeper.send(self._keeper.call(operation, {**given, **own}))

    async def _save(self, operation: str, given: Mapping[str, Any]) -> Any:
        self._keeper.raise_if_lost()
        call = self._keeper.call(operation, {**given, **self._keeper.held})
        # It goes on if the job is cancelled, since the result has been paid for.
        saving = spawn(self._keeper.save(call))
        self._changes.add(saving)
        saving.add_done_callback(self._changes.remove)
        return await asyncio.shield(saving)

    async def _begin_wait(self, until: Mapping[str, Any]) -> NoReturn:
        self._raise_if_waiting()
        call = self._keeper.call("release", {"until": until, **self._keeper.held})

        async def release() -> None:
            await self._let_steps_end(self._keeper.seconds)
            await self._release(call)

        # A refusal is reported when the job has ended.
        self._wait = spawn(release())
        # A running step may be what called this, and can end only once this has raised.
        if not self._running:
            await asyncio.wait([self._wait])
        raise Waiting(self.version)

    async def _change(self, call: Call) -> Any:
        self._raise_if_waiting()
        self._keeper.raise_if_lost()
        ended = asyncio.get_running_loop().create_future()
        self._changes.add(ended)
        try:
            return await self._keeper.send(call)
        finally:
            self._changes.remove(ended)
            ended.set_result(None)

    async def _release(self, call: Call, exchange: Exchange | None = None) -> Any:
        """Gives None if an earlier release has gone through."""
        if self._changes:
            await asyncio.wait(self._changes)
        while self._keeper.releasing:
            await asyncio.wait([self._keeper.releasing])
        if self._keeper.is_released:
            return None
        self._keeper.raise_if_lost()
        return await asyncio.shield(self._keeper.release(call, exchange))

    async def _end(self, terms: ReleaseOptions, exchange: Exchange | None = None) -> None:
        """The last release, unless the job made its own. A cancellation waits for it."""

        async def release() -> None:
            try:
                if self._wait:
                    await asyncio.wait([self._wait])
                call = self._keeper.call("release", {**terms, **self._keeper.held})
                await self._release(call, exchange)
            finally:
                self._keeper.stop()

        await despite_cancellation(release())

    async def _release_with(self, field: str, value: object, exchange: Exchange | None) -> None:
        """A value from before this claim is replaced. One that was written since is not."""

        def call(version: int | None) -> Call:
            write = {"field": field, "value": value} | (
                {"expected_version": version} if version else {}
            )
            return self._keeper.call(
                "release", {"done": True, "writes": [write], **self._keeper.held}
            )

        if self._wait:
            return
        async with self._unless_released_with_token():
            try:
                await self._release(call(None), exchange)
            except Conflict as conflict:
                version = conflict.details["stale"][0]["version"]
                if version > self.version:
                    raise
                await self._release(call(version))

    async def _succeed(
        self, done: bool, retry_after_seconds: float | None, exchange: Exchange | None = None
    ) -> None:
        await self._end_if_waiting(retry_after_seconds)
        async with self._unless_released_with_token():
            await self._end({"done": done}, exchange)

    @contextlib.asynccontextmanager
    async def _unless_released_with_token(self) -> AsyncIterator[None]:
        """The job may have given its token to an agent, whose release is no loss."""
        try:
            yield
        except LeaseLost as loss:
            if not (self.token and loss.status and await self._was_released()):
                raise
            self._keeper.is_released = True

    async def _was_released(self) -> bool:
        since = {"id": self.id, "field": self.task, "cursor": str(self.version)}
        with contextlib.suppress(SlateplaneError):
            while (page := await self._keeper.send(self._keeper.call("history", since)))["events"]:
                for event in page["events"]:
                    # The task's history also has its holder's calls to upstreams.
                    if event["action"] != "call":
                        return event["action"] == "release" and not event.get("blocked")
                since["cursor"] = page["next_cursor"]
        return False

    async def _hand_back(self) -> None:
        """Ends a borrowed claim's job. A wait stands, and all else is left to its claimer."""
        try:
            if self._wait:
                await asyncio.shield(self._wait)
                raise Waiting(self.version)
            if not self._keeper.loss:
                await self._let_steps_end(self._keeper.seconds)
        finally:
            self._keeper.stop()

    async def _end_if_waiting(self, retry_after_seconds: float | None) -> None:
        """A wait stands, whatever the job has done since. If it is refused, the job has failed."""
        if not self._wait:
            return
        await despite_cancellation(asyncio.wait([self._wait]))
        if refusal := self._wait.exception():
            await self._report_failure(refusal, retry_after_seconds)
        raise refusal or Waiting(self.version)

    async def _give_back(self) -> None:
        """For a job that never began. A lease that cannot be released has lapsed, or will."""
        with contextlib.suppress(SlateplaneError):
            await self._end({"unstarted": True})

    async def _start(self) -> None:
        try:
            await self._keeper.start()
        except BaseException as error:
            if not isinstance(error, LeaseLost) or error.status is None:
                await self._give_back()
            raise

    async def _fail(
        self, error: BaseException, is_cancelled: bool, retry_after_seconds: float | None
    ) -> None:
        if is_shutdown(error, is_cancelled):
            await self._end_after(error, {})
        else:
            await self._end_if_waiting(retry_after_seconds)
            await self._report_failure(error, retry_after_seconds)

    async def _report_failure(self, error: BaseException, delay: float | None) -> None:
        reason = failure_text(error)
        terms: ReleaseOptions = {"failed": True, "evidence": reason, "retry_after_seconds": delay}
        try:
            if not self._keeper.loss:
                await self._let_steps_end(self._keeper.seconds)
        finally:
            await self._end_after(error, terms)

    async def _end_after(self, error: BaseException, terms: ReleaseOptions) -> None:
        try:
            await self._end(terms)
        except SlateplaneError as refusal:
            # The job's error is the one to report.
            if not isinstance(error, LeaseLost):
                error.add_note(f"slateplane could not release the task: {refusal}")

    def _never_interrupt(self) -> None:
        """For a job in a thread. Cancelling could not stop it, and would hide that it returned."""
        self._keeper.on_loss = None

    @contextlib.asynccontextmanager
    async def _interruptible(self) -> AsyncIterator[None]:
        """Cancels the block if the lease is lost, and then raises that loss."""
        try:
            async with asyncio.timeout(None) as interruption:
                self._keeper.on_loss = lambda: interruption.reschedule(0)
                try:
                    yield
                finally:
                    self._keeper.on_loss = None
        except TimeoutError:
            if interruption.expired():
                self._keeper.raise_if_lost()
            raise
