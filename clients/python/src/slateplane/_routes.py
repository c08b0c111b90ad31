"""One method for each route of a class."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from ._encode import names, path, premise_list, term_list, term_query, write_list
from ._transport import Transport
from .types import (
    BatchResult,
    Checkpoint,
    ClassDescription,
    HistoryPage,
    Lease,
    NextTask,
    Premises,
    Record,
    RecordPage,
    TaskCounts,
    Where,
    Writes,
    Written,
)


class ListOptions(TypedDict, total=False):
    prefix: str
    where: Where
    search: str
    order_by: str
    fields: Sequence[str]
    limit: int
    """The size of a page."""
    cursor: str | None
    archived: bool
    namespace: str


class _EventOptions(TypedDict, total=False):
    field: str
    order: Literal["oldest", "newest"]
    cursor: str | None
    limit: int
    wait: float
    namespace: str


class HistoryOptions(_EventOptions, total=False):
    archived: bool


class FeedOptions(_EventOptions, total=False):
    prefix: str


class WriteOptions(TypedDict, total=False):
    evidence: str | None
    """For each write that has none of its own."""
    premises: Premises
    idempotency_key: str
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ReleaseOptions(WriteOptions, total=False):
    done: bool
    failed: bool
    retry_after_seconds: float | None
    writes: Writes
    reopen: Sequence[str]


class QueueOptions(TypedDict, total=False):
    where: Where
    fields: Sequence[str]
    """Gives these fields with the lease, as `record`."""
    lease_seconds: float
    evidence: str
    max_attempts: int


class AsyncRoutes:
    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._transport = transport

    def _path(self, *segments: str) -> str:
        return path("v1", "classes", self.name, *segments)

    async def describe(self) -> ClassDescription:
        """The class's fields, and what the caller may do to each."""
        description: ClassDescription = await self._transport.read(self._path())
        return description

    async def create(
        self,
        id: str,
        writes: Writes | None = None,
        *,
        evidence: str | None = None,
        idempotency_key: str | None = None,
    ) -> Record:
        body = {"id": id, "writes": write_list(writes, evidence)}
        route = self._path("records")
        record: Record = await self._transport.change("POST", route, body, idempotency_key)
        return record

    async def get(
        self,
        id: str,
        *,
        fields: Sequence[str] | None = None,
        archived: bool | None = None,
        namespace: str | None = None,
        partial: bool | None = None,
    ) -> Record:
        query = {
            "fields": _joined(fields),
            "archived": archived,
            "namespace": namespace,
            "partial": partial,
        }
        record: Record = await self._transport.read(self._path("records", id), query)
        return record

    async def list_page(self, **options: Unpack[ListOptions]) -> RecordPage:
        """One page, which may be short or empty before the last."""
        terms = term_query(options.pop("where", None))
        query = {**options, "fields": _joined(options.get("fields"))}
        page: RecordPage = await self._transport.read(self._path("records"), query, terms)
        return page

    async def write(self, id: str, writes: Writes, **options: Unpack[WriteOptions]) -> Written:
        """Writes all or nothing. A versioned field that is set needs its `expected_version`."""
        key = options.pop("idempotency_key", None)
        listed = write_list(writes, options.pop("evidence", None))
        body = {**options, "writes": listed, "premises": premise_list(options.get("premises"))}
        written: Written = await self._transport.change(
            "PATCH", self._path("records", id), body, key
        )
        return written

    async def delete(
        self,
        id: str,
        *,
        archived: bool | None = None,
        version: int | None = None,
        idempotency_key: str | None = None,
    ) -> None:
        """Erases a record with its history, or with `archived` the id's archive."""
        route, query = self._path("records", id), {"archived": archived, "version": version}
        await self._transport.change("DELETE", route, None, idempotency_key, query=query)

    async def checkpoint(
        self,
        id: str,
        role: str,
        sections: Mapping[str, str],
        *,
        premises: Premises | None = None,
        idempotency_key: str | None = None,
    ) -> Checkpoint:
        body = {"sections": dict(sections), "premises": premise_list(premises)}
        route = self._path("records", id, "checkpoints", role)
        saved: Checkpoint = await self._transport.change("PUT", route, body, idempotency_key)
        return saved

    async def _change_task(
        self, id: str, task: str, action: str, body: Mapping[str, object], key: str | None
    ) -> Lease:
        route = self._path("records", id, "tasks", task, action)
        lease: Lease = await self._transport.change(
            "POST", route, body, key, repeatable=action == "renew"
        )
        return lease

    async def claim(
        self,
        id: str,
        task: str,
        *,
        lease_seconds: float | None = None,
        evidence: str | None = None,
        idempotency_key: str | None = None,
    ) -> Lease:
        """Takes a lease that you renew and release yourself. `hold` does both for you."""
        body = {"lease_seconds": lease_seconds, "evidence": evidence}
        return await self._change_task(id, task, "claim", body, idempotency_key)

    async def _claim_from_queue(
        self, task: str, options: QueueOptions, limit: int | None, wait: float, key: str | None
    ) -> Any:
        body = {
            **options,
            "where": term_list(options.get("where")),
            "fields": names(options.get("fields")),
            "limit": limit,
            "wait": wait,
        }
        route = self._path("tasks", task, "claim-next")
        return await self._transport.change("POST", route, body, key, wait=wait)

    async def claim_next(
        self,
        task: str,
        *,
        wait: float = 0,
        idempotency_key: str | None = None,
        **options: Unpack[QueueOptions],
    ) -> NextTask | None:
        """Claims the first ready task that matches, if there is one within `wait` seconds."""
        lease: NextTask | None = await self._claim_from_queue(
            task, options, None, wait, idempotency_key
        )
        return lease

    async def claim_many(
        self,
        task: str,
        limit: int,
        *,
        wait: float = 0,
        idempotency_key: str | None = None,
        **options: Unpack[QueueOptions],
    ) -> list[NextTask]:
        """As `claim_next`, for up to `limit` tasks."""
        reply = await self._claim_from_queue(task, options, limit, wait, idempotency_key)
        claims: list[NextTask] = reply["claims"]
        return claims

    async def renew(
        self, id: str, task: str, version: int, *, lease_seconds: float | None = None
    ) -> Lease:
        body = {"version": version, "lease_seconds": lease_seconds}
        return await self._change_task(id, task, "renew", body, None)

    async def release(
        self, id: str, task: str, version: int, **options: Unpack[ReleaseOptions]
    ) -> Lease:
        """Gives a task up. `writes` and `reopen` commit with that, or not at all."""
        key = options.pop("idempotency_key", None)
        body = {
            **options,
            "version": version,
            "writes": write_list(options.get("writes"), options.get("evidence")) or None,
            "premises": premise_list(options.get("premises")),
            "reopen": names(options.get("reopen")),
        }
        return await self._change_task(id, task, "release", body, key)

    async def reopen(
        self,
        id: str,
        task: str,
        *,
        evidence: str | None = None,
        version: int | None = None,
        idempotency_key: str | None = None,
    ) -> Lease:
        """Opens a task that is done, failed or cancelled. A `version` must be its current one."""
        body = {"evidence": evidence, "version": version}
        return await self._change_task(id, task, "reopen", body, idempotency_key)

    async def cancel(
        self,
        id: str,
        task: str,
        *,
        evidence: str | None = None,
        version: int | None = None,
        idempotency_key: str | None = None,
    ) -> Lease:
        """Closes a task and ends any lease on it. With `version`, only if it has not moved."""
        body = {"evidence": evidence, "version": version}
        return await self._change_task(id, task, "cancel", body, idempotency_key)

    async def counts(self, task: str) -> TaskCounts:
        counts: TaskCounts = await self._transport.read(self._path("tasks", task))
        return counts

    async def batch(
        self,
        calls: Sequence[Mapping[str, Any]],
        *,
        atomic: bool | None = None,
        idempotency_key: str | None = None,
    ) -> list[BatchResult]:
        """Makes many calls in one request. Each has `operation`, and the arguments of that tool."""
        body = {"calls": [_batch_call(call) for call in calls], "atomic": atomic}
        reply = await self._transport.change("POST", self._path("batch"), body, idempotency_key)
        results: list[BatchResult] = reply["results"]
        return results

    async def history(self, id: str, **options: Unpack[HistoryOptions]) -> HistoryPage:
        """One page of a record's events."""
        route = self._path("records", id, "history")
        page: HistoryPage = await self._transport.read(route, options, wait=options.get("wait"))
        return page

    async def feed(self, **options: Unpack[FeedOptions]) -> HistoryPage:
        """One page of the whole class's events."""
        route = self._path("history")
        page: HistoryPage = await self._transport.read(route, options, wait=options.get("wait"))
        return page


def _joined(fields: Sequence[str] | None) -> str | None:
    listed = names(fields)
    return None if listed is None else ",".join(listed)


def _batch_call(call: Mapping[str, Any]) -> dict[str, Any]:
    """A call may give its writes, premises and terms as the methods take them."""
    encoded = dict(call)
    if "writes" in call:
        encoded["writes"] = write_list(call["writes"], call.get("evidence"))
        # Only a release has evidence of its own.
        if call.get("operation") != "release":
            encoded.pop("evidence", None)
    if "where" in call:
        encoded["where"] = term_list(call["where"])
    if isinstance(call.get("premises"), Mapping):
        encoded["premises"] = premise_list(call["premises"]) or []
    return encoded
