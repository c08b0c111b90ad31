# Generated from the gateway's operations by `npm run contract`. Do not edit.

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, TypeVar, Unpack, cast

from .. import types
from .._loop import Blocking, blocking

Invoke = Callable[[str, Mapping[str, Any]], Awaitable[Any]]
"""Calls an operation with these arguments and options."""


class Route(NamedTuple):
    method: str
    path: str
    arguments: frozenset[str]
    options: frozenset[str]
    is_batchable: bool
    lends_evidence: bool
    """Its `evidence` is only for its writes."""


ROUTES = {
    "whoami": Route(
        method="GET",
        path="/v1/whoami",
        arguments=frozenset([]),
        options=frozenset([]),
        is_batchable=False,
        lends_evidence=False,
    ),
    "list_classes": Route(
        method="GET",
        path="/v1/classes",
        arguments=frozenset([]),
        options=frozenset([]),
        is_batchable=False,
        lends_evidence=False,
    ),
    "describe_class": Route(
        method="GET",
        path="/v1/classes/{class}",
        arguments=frozenset([]),
        options=frozenset([]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "create_record": Route(
        method="POST",
        path="/v1/classes/{class}/records",
        arguments=frozenset(["id"]),
        options=frozenset(["writes", "done", "evidence", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=True,
    ),
    "get_record": Route(
        method="GET",
        path="/v1/classes/{class}/records/{id}",
        arguments=frozenset(["id"]),
        options=frozenset(["fields", "partial", "archived", "namespace"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "list_records": Route(
        method="GET",
        path="/v1/classes/{class}/records",
        arguments=frozenset([]),
        options=frozenset(["prefix", "where", "search", "order_by", "fields", "limit", "cursor", "archived", "namespace"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "write": Route(
        method="PATCH",
        path="/v1/classes/{class}/records/{id}",
        arguments=frozenset(["id", "writes"]),
        options=frozenset(["premises", "evidence", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=True,
    ),
    "claim": Route(
        method="POST",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/claim",
        arguments=frozenset(["id", "field"]),
        options=frozenset(["lease_seconds", "evidence", "token", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "claim_next": Route(
        method="POST",
        path="/v1/classes/{class}/tasks/{field}/claim-next",
        arguments=frozenset(["field"]),
        options=frozenset(["where", "lease_seconds", "evidence", "max_attempts", "fields", "limit", "wait", "token", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "renew": Route(
        method="POST",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/renew",
        arguments=frozenset(["id", "field", "version"]),
        options=frozenset(["lease_seconds", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "release": Route(
        method="POST",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/release",
        arguments=frozenset(["id", "field", "version"]),
        options=frozenset(["done", "failed", "unstarted", "evidence", "retry_after_seconds", "until", "writes", "premises", "reopen", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "reopen": Route(
        method="POST",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/reopen",
        arguments=frozenset(["id", "field"]),
        options=frozenset(["version", "evidence", "resume", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "cancel": Route(
        method="POST",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/cancel",
        arguments=frozenset(["id", "field"]),
        options=frozenset(["version", "evidence", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "save_step": Route(
        method="PUT",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/steps/{name}",
        arguments=frozenset(["id", "field", "version", "name", "value"]),
        options=frozenset(["writes", "premises", "evidence", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=True,
    ),
    "list_steps": Route(
        method="GET",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/steps",
        arguments=frozenset(["id", "field"]),
        options=frozenset([]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "create_children": Route(
        method="POST",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/children",
        arguments=frozenset(["id", "field", "version", "name", "children"]),
        options=frozenset(["idempotency_key"]),
        is_batchable=False,
        lends_evidence=False,
    ),
    "list_children": Route(
        method="GET",
        path="/v1/classes/{class}/records/{id}/tasks/{field}/children",
        arguments=frozenset(["id", "field"]),
        options=frozenset(["name", "state", "fields", "overview", "limit", "cursor"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "count_tasks": Route(
        method="GET",
        path="/v1/classes/{class}/tasks/{field}",
        arguments=frozenset(["field"]),
        options=frozenset(["by", "limit", "cursor"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "task_errors": Route(
        method="GET",
        path="/v1/classes/{class}/tasks/{field}/errors",
        arguments=frozenset(["field"]),
        options=frozenset(["where", "prefix", "state"]),
        is_batchable=False,
        lends_evidence=False,
    ),
    "reopen_many": Route(
        method="POST",
        path="/v1/classes/{class}/tasks/{field}/reopen-many",
        arguments=frozenset(["field", "state"]),
        options=frozenset(["where", "prefix", "error", "exact", "resume", "evidence", "dry_run", "cursor", "idempotency_key"]),
        is_batchable=False,
        lends_evidence=False,
    ),
    "cancel_many": Route(
        method="POST",
        path="/v1/classes/{class}/tasks/{field}/cancel-many",
        arguments=frozenset(["field", "state"]),
        options=frozenset(["where", "prefix", "error", "exact", "evidence", "dry_run", "cursor", "idempotency_key"]),
        is_batchable=False,
        lends_evidence=False,
    ),
    "pause": Route(
        method="POST",
        path="/v1/classes/{class}/tasks/{field}/pause",
        arguments=frozenset(["field"]),
        options=frozenset(["evidence", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "resume": Route(
        method="POST",
        path="/v1/classes/{class}/tasks/{field}/resume",
        arguments=frozenset(["field"]),
        options=frozenset(["evidence", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "delete_record": Route(
        method="DELETE",
        path="/v1/classes/{class}/records/{id}",
        arguments=frozenset(["id"]),
        options=frozenset(["archived", "version", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "checkpoint": Route(
        method="PUT",
        path="/v1/classes/{class}/records/{id}/checkpoints/{role}",
        arguments=frozenset(["id", "role", "sections"]),
        options=frozenset(["premises", "idempotency_key"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "history": Route(
        method="GET",
        path="/v1/classes/{class}/records/{id}/history",
        arguments=frozenset(["id"]),
        options=frozenset(["field", "limit", "cursor", "order", "wait", "archived", "namespace"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "class_history": Route(
        method="GET",
        path="/v1/classes/{class}/history",
        arguments=frozenset([]),
        options=frozenset(["prefix", "field", "limit", "cursor", "order", "before", "wait", "namespace"]),
        is_batchable=True,
        lends_evidence=False,
    ),
    "batch": Route(
        method="POST",
        path="/v1/classes/{class}/batch",
        arguments=frozenset(["calls"]),
        options=frozenset(["atomic", "idempotency_key"]),
        is_batchable=False,
        lends_evidence=False,
    ),
}


class CreateOptions(TypedDict):
    done: NotRequired[Sequence[str] | None]
    """Tasks that start as done. It needs manage."""
    evidence: NotRequired[str | None]
    """For each write that has none of its own."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class GetOptions(TypedDict):
    fields: NotRequired[Sequence[str] | None]
    """Only these fields."""
    partial: NotRequired[bool | None]
    """Mark the largest values omitted if the record outgrows a reply."""
    archived: NotRequired[bool | None]
    """Read expired, archived records in place of live ones."""
    namespace: NotRequired[str | None]
    """Only to read a deleted class whose name another namespace has taken."""


class ListPageOptions(TypedDict):
    prefix: NotRequired[str | None]
    """Only ids that start with this."""
    where: NotRequired[types.Where | None]
    """All fields must match, each by any value given for it. A task's value is its state."""
    search: NotRequired[str | None]
    """Records with any of these words, best first. Quotes make a phrase, and -word
    excludes.
    """
    order_by: NotRequired[str | None]
    """An indexed field, a task, @created or @updated. With - in front, descending."""
    fields: NotRequired[Sequence[str] | None]
    """Only these fields, and no checkpoints. Empty gives ids and times."""
    limit: NotRequired[int | None]
    """Default 100."""
    cursor: NotRequired[str | None]
    """The next_cursor of the page before."""
    archived: NotRequired[bool | None]
    """Read expired, archived records in place of live ones."""
    namespace: NotRequired[str | None]
    """Only to read a deleted class whose name another namespace has taken."""


class WriteOptions(TypedDict):
    premises: NotRequired[types.Premises | None]
    """The fields you relied on, with the versions you read. If one has moved, nothing is
    written. Name a task that you hold, with the version of your claim, so that nothing
    is written once the lease is lost.
    """
    evidence: NotRequired[str | None]
    """For each write that has none of its own."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ClaimOptions(TypedDict):
    lease_seconds: NotRequired[float | None]
    """How long to hold it. Default: the field's lease; at most 24 h."""
    evidence: NotRequired[str | None]
    """What you relied on: a log line, a link, a measurement. Some fields require it."""
    token: NotRequired[bool | None]
    """Also give a bearer token for this claim alone."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ClaimNextOptions(TypedDict):
    where: NotRequired[types.Where | None]
    """All fields must match, each by any value given for it."""
    lease_seconds: NotRequired[float | None]
    """How long to hold it. Default: the field's lease; at most 24 h."""
    evidence: NotRequired[str | None]
    """What you relied on: a log line, a link, a measurement. Some fields require it."""
    max_attempts: NotRequired[int | None]
    """Pass over tasks claimed this many times already."""
    fields: NotRequired[Sequence[str] | None]
    """Give these fields with the lease, as record."""
    wait: NotRequired[float | None]
    """Seconds to wait if there is nothing yet. The call returns as soon as there is."""
    token: NotRequired[bool | None]
    """Also give a bearer token for this claim alone."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ClaimManyOptions(TypedDict):
    where: NotRequired[types.Where | None]
    """All fields must match, each by any value given for it."""
    lease_seconds: NotRequired[float | None]
    """How long to hold it. Default: the field's lease; at most 24 h."""
    evidence: NotRequired[str | None]
    """What you relied on: a log line, a link, a measurement. Some fields require it."""
    max_attempts: NotRequired[int | None]
    """Pass over tasks claimed this many times already."""
    fields: NotRequired[Sequence[str] | None]
    """Give these fields with the lease, as record."""
    wait: NotRequired[float | None]
    """Seconds to wait if there is nothing yet. The call returns as soon as there is."""
    token: NotRequired[bool | None]
    """Also give a bearer token for this claim alone."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class RenewOptions(TypedDict):
    lease_seconds: NotRequired[float | None]
    """How long to hold it. Default: as long as your claim asked."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ReleaseOptions(TypedDict):
    done: NotRequired[bool | None]
    """The job is finished, and must not be claimed again."""
    failed: NotRequired[bool | None]
    """This attempt failed. Say why in evidence."""
    unstarted: NotRequired[bool | None]
    """The job never began, so this claim is not counted as an attempt."""
    evidence: NotRequired[str | None]
    retry_after_seconds: NotRequired[float | None]
    """claim_next passes the task over for this long."""
    until: NotRequired[Mapping[str, Any] | None]
    """The task waits, with no failure, and is ready at the first of these."""
    writes: NotRequired[types.Writes | None]
    premises: NotRequired[types.Premises | None]
    """The fields you relied on, with the versions you read. If one has moved, nothing is
    written. Name a task that you hold, with the version of your claim, so that nothing
    is written once the lease is lost.
    """
    reopen: NotRequired[Sequence[str] | None]
    """Other tasks of the record to reopen."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ReopenOptions(TypedDict):
    version: NotRequired[int | None]
    """The task's version that you saw. CONFLICT if it has moved."""
    evidence: NotRequired[str | None]
    """Why."""
    resume: NotRequired[bool | None]
    """Keep its steps, and resume its failed and cancelled children."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class CancelOptions(TypedDict):
    version: NotRequired[int | None]
    """The task's version that you saw. CONFLICT if it has moved."""
    evidence: NotRequired[str | None]
    """Why."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class SaveStepOptions(TypedDict):
    writes: NotRequired[types.Writes | None]
    premises: NotRequired[types.Premises | None]
    """The fields you relied on, with the versions you read. If one has moved, nothing is
    written. Name a task that you hold, with the version of your claim, so that nothing
    is written once the lease is lost.
    """
    evidence: NotRequired[str | None]
    """For each write that has none of its own."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class CreateChildrenOptions(TypedDict):
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ListChildrenOptions(TypedDict):
    name: NotRequired[str | None]
    """Only those of this step."""
    state: NotRequired[Literal["ready", "blocked", "held", "delayed", "waiting", "done", "failed", "cancelled", "missing"] | None]
    """Only those in this state."""
    fields: NotRequired[Sequence[str] | None]
    """Give these fields of each, as record."""
    overview: NotRequired[bool | None]
    """Also count them by state, and give the times of each."""
    limit: NotRequired[int | None]
    """Default 100."""
    cursor: NotRequired[str | None]
    """The next_cursor of the page before."""


class CountsOptions(TypedDict):
    by: NotRequired[Literal["group"] | None]
    """Also give the counts of each group of the task's groupBy."""
    limit: NotRequired[int | None]
    """Groups on a page."""
    cursor: NotRequired[str | None]
    """The next_cursor of the page before."""


class ErrorsOptions(TypedDict):
    where: NotRequired[types.Where | None]
    """All fields must match, each by any value given for it. A task's value is its state."""
    prefix: NotRequired[str | None]
    """Only ids that start with this."""
    state: NotRequired[Literal["failed", "delayed", "cancelled"] | None]
    """Default failed. Those in backoff are delayed."""


class ReopenManyOptions(TypedDict):
    where: NotRequired[types.Where | None]
    """All fields must match, each by any value given for it. A task's value is its state."""
    prefix: NotRequired[str | None]
    """Only ids that start with this."""
    error: NotRequired[str | None]
    """A group's text from task_errors, or any part of the line that it stands for."""
    exact: NotRequired[bool | None]
    """Only the group whose whole text is error."""
    resume: NotRequired[bool | None]
    """Keep its steps, and resume its failed and cancelled children."""
    evidence: NotRequired[str | None]
    """Why."""
    dry_run: NotRequired[bool | None]
    """Count, and change nothing."""
    cursor: NotRequired[str | None]
    """The next_cursor of the page before."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class CancelManyOptions(TypedDict):
    where: NotRequired[types.Where | None]
    """All fields must match, each by any value given for it. A task's value is its state."""
    prefix: NotRequired[str | None]
    """Only ids that start with this."""
    error: NotRequired[str | None]
    """A group's text from task_errors, or any part of the line that it stands for."""
    exact: NotRequired[bool | None]
    """Only the group whose whole text is error."""
    evidence: NotRequired[str | None]
    """Why."""
    dry_run: NotRequired[bool | None]
    """Count, and change nothing."""
    cursor: NotRequired[str | None]
    """The next_cursor of the page before."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class PauseOptions(TypedDict):
    evidence: NotRequired[str | None]
    """Why."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class ResumeOptions(TypedDict):
    evidence: NotRequired[str | None]
    """Why."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class DeleteOptions(TypedDict):
    archived: NotRequired[bool | None]
    """Delete the id's archived records in place of the live one."""
    version: NotRequired[int | None]
    """The highest version that you saw. CONFLICT if a field has a later one."""
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class CheckpointOptions(TypedDict):
    premises: NotRequired[types.Premises | None]
    """The fields you relied on, with the versions you read. If one has moved, nothing is
    written. Name a task that you hold, with the version of your claim, so that nothing
    is written once the lease is lost.
    """
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class HistoryOptions(TypedDict):
    field: NotRequired[str | None]
    """Only changes to this field."""
    limit: NotRequired[int | None]
    """Default 100."""
    cursor: NotRequired[str | None]
    """A next_cursor, or a version: the page starts past it."""
    order: NotRequired[Literal["oldest", "newest"] | None]
    """Which events come first. Default oldest."""
    wait: NotRequired[float | None]
    """Seconds to wait if there is nothing yet. The call returns as soon as there is."""
    archived: NotRequired[bool | None]
    """Read expired, archived records in place of live ones."""
    namespace: NotRequired[str | None]
    """Only to read a deleted class whose name another namespace has taken."""


class FeedOptions(TypedDict):
    prefix: NotRequired[str | None]
    """Only ids that start with this."""
    field: NotRequired[str | None]
    """Only changes to this field, and records that go."""
    limit: NotRequired[int | None]
    """Default 100."""
    cursor: NotRequired[str | None]
    """A next_cursor, the history_cursor of a list, or \"now\"."""
    order: NotRequired[Literal["oldest", "newest"] | None]
    """newest: the latest events, and a cursor to follow on from."""
    before: NotRequired[int | None]
    """With order=newest: the next_before of the page before."""
    wait: NotRequired[float | None]
    """Seconds to wait if there is nothing yet. The call returns as soon as there is."""
    namespace: NotRequired[str | None]
    """Only to read a deleted class whose name another namespace has taken."""


class BatchOptions(TypedDict):
    atomic: NotRequired[bool | None]
    idempotency_key: NotRequired[str | None]
    """Random by default, which covers retries. Give one to cover a restart of your program."""


class AsyncGatewayRoutes:
    def __init__(self, invoke: Invoke) -> None:
        self._invoke = invoke

    async def whoami(self) -> types.Caller:
        """Tells who the token makes you, how strong it is, and your roles in each class."""
        return cast("types.Caller", await self._invoke("whoami", {}))

    async def classes(self) -> list[types.ClassDescription]:
        """Lists the classes of shared records in which you hold a role, with their fields and
        what you may do to each. Start here.
        """
        return cast("list[types.ClassDescription]", (await self._invoke("list_classes", {}))["classes"])


GatewayRoutesTwin = TypeVar("GatewayRoutesTwin", bound=AsyncGatewayRoutes, covariant=True)


class GatewayRoutes(Blocking[GatewayRoutesTwin]):
    whoami = blocking(AsyncGatewayRoutes.whoami)
    classes = blocking(AsyncGatewayRoutes.classes)


class AsyncClassRoutes:
    def __init__(self, invoke: Invoke) -> None:
        self._invoke = invoke

    async def describe(self) -> types.ClassDescription:
        """Gives a class's fields with their types and modes, the sections of its checkpoints,
        your roles, and the fields that you may read, write and claim.
        """
        return cast("types.ClassDescription", await self._invoke("describe_class", {}))

    async def create(self, id: str, writes: types.Writes | None = None, **options: Unpack[CreateOptions]) -> types.Record:
        """Creates a record, with its first values if you give any. ALREADY_EXISTS means that
        someone was first: read that record and work on it.
        """
        return cast("types.Record", await self._invoke("create_record", {**options, "id": id, "writes": writes}))

    async def get(self, id: str, **options: Unpack[GetOptions]) -> types.Record:
        """Reads a record: each field with its version and writer, task leases, and checkpoints.
        Keep the versions for your next write. A field with stale_premises was concluded from
        facts that have changed since.
        """
        return cast("types.Record", await self._invoke("get_record", {**options, "id": id}))

    async def list_page(self, **options: Unpack[ListPageOptions]) -> types.RecordPage:
        """Finds a class's records by id prefix, field values, task states or words, in the
        order of their ids unless you give another. Name the fields that you need. A page may
        be short: there is more until next_cursor is null.
        """
        return cast("types.RecordPage", await self._invoke("list_records", {**options}))

    async def write(self, id: str, writes: types.Writes, **options: Unpack[WriteOptions]) -> types.Written:
        """Writes fields of a record, all or none. Give each versioned field the
        expected_version that you read, and name what you relied on as premises. CONFLICT
        lists what has changed: think again with those values, then write with their
        versions. LEASE_LOST means that the task is no longer yours: stop working on it.
        """
        return cast("types.Written", await self._invoke("write", {**options, "id": id, "writes": writes}))

    async def claim(self, id: str, task: str, **options: Unpack[ClaimOptions]) -> types.Lease:
        """Takes a task of a record, so that nobody else does the same job. Claim before you
        start. Pass the version as a premise of each write, renew before expires_at, and
        release when you stop. On HELD, BLOCKED, DONE or CLOSED, do other work.
        """
        return cast("types.Lease", await self._invoke("claim", {**options, "id": id, "field": task}))

    async def claim_next(self, task: str, **options: Unpack[ClaimNextOptions]) -> types.NextTask | None:
        """Claims this task on the record where it is ready and that matches where: the highest
        priority first, then the oldest. Gives the id with the lease, or nothing if there is
        no work.
        """
        return cast("types.NextTask | None", await self._invoke("claim_next", {**options, "field": task}))

    async def claim_many(self, task: str, limit: int, **options: Unpack[ClaimManyOptions]) -> list[types.NextTask]:
        """Claims as claim_next does, up to limit tasks in one call."""
        return cast("list[types.NextTask]", (await self._invoke("claim_next", {**options, "field": task, "limit": limit}))["claims"])

    async def renew(self, id: str, task: str, version: int, **options: Unpack[RenewOptions]) -> types.Lease:
        """Extends your lease on a task, counting from now. The version stays. LEASE_LOST means
        that it has lapsed or was cancelled: stop working.
        """
        return cast("types.Lease", await self._invoke("renew", {**options, "id": id, "field": task, "version": version}))

    async def release(self, id: str, task: str, version: int, **options: Unpack[ReleaseOptions]) -> types.Released:
        """Gives up your lease on a task. Say done if the job is finished, or failed if it went
        wrong; otherwise anyone may claim it again. Its writes and reopen commit with it or
        not at all, so a hand-off is one call.
        """
        return cast("types.Released", await self._invoke("release", {**options, "id": id, "field": task, "version": version}))

    async def reopen(self, id: str, task: str, **options: Unpack[ReopenOptions]) -> types.FreeTask:
        """Makes a task that is done, failed or cancelled claimable again, and clears its
        failures. Use it only when the job must be redone. It starts afresh, without its
        saved steps and children, unless you say resume.
        """
        return cast("types.FreeTask", await self._invoke("reopen", {**options, "id": id, "field": task}))

    async def cancel(self, id: str, task: str, **options: Unpack[CancelOptions]) -> types.FreeTask:
        """Closes a task until it is reopened, and ends any lease on it. Its holder is told your
        evidence.
        """
        return cast("types.FreeTask", await self._invoke("cancel", {**options, "id": id, "field": task}))

    async def save_step(self, id: str, task: str, version: int, name: str, value: Any, **options: Unpack[SaveStepOptions]) -> types.SaveStepAnswer:
        """Saves a result of the task that you hold, so that whoever claims it next gets it
        under steps and need not pay for it again. The first save of a name stays, and is the
        answer. Its writes commit with that one only.
        """
        return cast("types.SaveStepAnswer", await self._invoke("save_step", {**options, "id": id, "field": task, "version": version, "name": name, "value": value}))

    async def list_steps(self, id: str, task: str) -> types.ListStepsAnswer:
        """Lists a task's saved steps, oldest first, for those who may claim or manage it."""
        return cast("types.ListStepsAnswer", await self._invoke("list_steps", {"id": id, "field": task}))

    async def create_children(self, id: str, task: str, version: int, name: str, children: Sequence[Mapping[str, Any]], **options: Unpack[CreateChildrenOptions]) -> types.CreateChildrenAnswer:
        """Splits the task that you hold into new records, all or none, and saves their ids as a
        step, so a repeat creates nothing. Then release with until.children, and when you
        have claimed the task again, read list_children.
        """
        return cast("types.CreateChildrenAnswer", await self._invoke("create_children", {**options, "id": id, "field": task, "version": version, "name": name, "children": children}))

    async def list_children(self, id: str, task: str, **options: Unpack[ListChildrenOptions]) -> types.ChildPage:
        """Lists a task's children in the order of their making, each with its state."""
        return cast("types.ChildPage", await self._invoke("list_children", {**options, "id": id, "field": task}))

    async def counts(self, task: str, **options: Unpack[CountsOptions]) -> types.TaskCounts:
        """Counts a class's records by the state of one task."""
        return cast("types.TaskCounts", await self._invoke("count_tasks", {**options, "field": task}))

    async def errors(self, task: str, **options: Unpack[ErrorsOptions]) -> types.ErrorGroups:
        """Groups the tasks in one state by the cause in their last_error, the largest group
        first.
        """
        return cast("types.ErrorGroups", await self._invoke("task_errors", {**options, "field": task}))

    async def reopen_many(self, task: str, state: Literal["failed", "cancelled", "done", "delayed", "waiting"], **options: Unpack[ReopenManyOptions]) -> types.ChangedTasks:
        """Reopens the task on every record where it is in this state. Each call takes a page,
        oldest first: there is more until next_cursor is null.
        """
        return cast("types.ChangedTasks", await self._invoke("reopen_many", {**options, "field": task, "state": state}))

    async def cancel_many(self, task: str, state: Literal["ready", "held", "delayed", "waiting", "blocked", "failed"], **options: Unpack[CancelManyOptions]) -> types.ChangedTasks:
        """Cancels the task on every record where it is in this state. Each call takes a page,
        oldest first: there is more until next_cursor is null.
        """
        return cast("types.ChangedTasks", await self._invoke("cancel_many", {**options, "field": task, "state": state}))

    async def pause(self, task: str, **options: Unpack[PauseOptions]) -> types.PauseAnswer:
        """Stops all claims of this task until it is resumed. Leases that are live run on."""
        return cast("types.PauseAnswer", await self._invoke("pause", {**options, "field": task}))

    async def resume(self, task: str, **options: Unpack[ResumeOptions]) -> types.ResumeAnswer:
        """Lets a paused task be claimed again."""
        return cast("types.ResumeAnswer", await self._invoke("resume", {**options, "field": task}))

    async def delete(self, id: str, **options: Unpack[DeleteOptions]) -> None:
        """Deletes a record with its history, for good. HELD while one of its tasks is: cancel
        that first.
        """
        await self._invoke("delete_record", {**options, "id": id})

    async def checkpoint(self, id: str, role: str, sections: Mapping[str, str], **options: Unpack[CheckpointOptions]) -> types.Checkpoint:
        """Saves your role's notes on a record, in place of its last ones, so that another agent
        can take over. Some classes require one before status may become resolved.
        """
        return cast("types.Checkpoint", await self._invoke("checkpoint", {**options, "id": id, "role": role, "sections": sections}))

    async def history(self, id: str, **options: Unpack[HistoryOptions]) -> types.HistoryPage:
        """Lists a record's changes, oldest first: who changed what, when and on what evidence.
        To follow a record, pass the last next_cursor together with wait.
        """
        return cast("types.HistoryPage", await self._invoke("history", {**options, "id": id}))

    async def feed(self, **options: Unpack[FeedOptions]) -> types.HistoryPage:
        """Lists the changes to all records of a class, each once, with lapsed leases and
        records that expired or were deleted. To follow the class, pass the last next_cursor
        together with wait, and do not list it again.
        """
        return cast("types.HistoryPage", await self._invoke("class_history", {**options}))

    async def batch(self, calls: Sequence[Mapping[str, Any]], **options: Unpack[BatchOptions]) -> list[types.BatchResult]:
        """Makes several calls on one class, and gives each one its ok or error, in order. With
        atomic, all are made or none, and an error has the index of its call.
        """
        return cast("list[types.BatchResult]", (await self._invoke("batch", {**options, "calls": calls}))["results"])


ClassRoutesTwin = TypeVar("ClassRoutesTwin", bound=AsyncClassRoutes, covariant=True)


class ClassRoutes(Blocking[ClassRoutesTwin]):
    describe = blocking(AsyncClassRoutes.describe)
    create = blocking(AsyncClassRoutes.create)
    get = blocking(AsyncClassRoutes.get)
    list_page = blocking(AsyncClassRoutes.list_page)
    write = blocking(AsyncClassRoutes.write)
    claim = blocking(AsyncClassRoutes.claim)
    claim_next = blocking(AsyncClassRoutes.claim_next)
    claim_many = blocking(AsyncClassRoutes.claim_many)
    renew = blocking(AsyncClassRoutes.renew)
    release = blocking(AsyncClassRoutes.release)
    reopen = blocking(AsyncClassRoutes.reopen)
    cancel = blocking(AsyncClassRoutes.cancel)
    save_step = blocking(AsyncClassRoutes.save_step)
    list_steps = blocking(AsyncClassRoutes.list_steps)
    create_children = blocking(AsyncClassRoutes.create_children)
    list_children = blocking(AsyncClassRoutes.list_children)
    counts = blocking(AsyncClassRoutes.counts)
    errors = blocking(AsyncClassRoutes.errors)
    reopen_many = blocking(AsyncClassRoutes.reopen_many)
    cancel_many = blocking(AsyncClassRoutes.cancel_many)
    pause = blocking(AsyncClassRoutes.pause)
    resume = blocking(AsyncClassRoutes.resume)
    delete = blocking(AsyncClassRoutes.delete)
    checkpoint = blocking(AsyncClassRoutes.checkpoint)
    history = blocking(AsyncClassRoutes.history)
    feed = blocking(AsyncClassRoutes.feed)
    batch = blocking(AsyncClassRoutes.batch)
