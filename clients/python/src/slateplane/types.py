"""What calls take and give. Replies are plain dictionaries, with the keys of the HTTP API."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, Required, TypedDict

TaskState = Literal["ready", "blocked", "held", "delayed", "done", "failed", "cancelled"]
Operator = Literal["eq", "in", "gt", "gte", "lt", "lte", "contains", "set"]


class Write(TypedDict, total=False):
    field: Required[str]
    value: Any
    unset: bool
    expected_version: int
    evidence: str


class Term(TypedDict):
    field: str
    op: NotRequired[Operator]
    value: Any


Writes = Mapping[str, Any] | Sequence[Write]
"""Values by field, or a list in which each write has its own version and evidence."""

Where = Mapping[str, Any] | Sequence[Term]
"""For each field a value, a list of values, or comparisons such as `{"gte": 3}`. Or terms."""

Premises = Mapping[str, int]
"""The version of each field that a change relies on."""


class Caller(TypedDict):
    identity: str
    strength: str
    groups: NotRequired[list[str]]
    roles: dict[str, list[str]]


class ClassDescription(TypedDict):
    name: str
    namespace: str
    description: NotRequired[str]
    id_pattern: NotRequired[str]
    min_identity_strength: str
    fields: dict[str, dict[str, Any]]
    ttl: dict[str, Any] | None
    checkpoint: dict[str, list[str]]
    roles: list[str]
    scopes: dict[str, Any]
    access: dict[str, dict[str, Any]]


class Entry(TypedDict):
    version: int
    value: Any
    by: str
    at: str
    evidence: NotRequired[str]


class FieldState(TypedDict, total=False):
    """A value, an append field or a task. A value that is not set has only its version."""

    version: Required[int]

    value: Any
    by: str
    strength: str
    at: str
    evidence: str
    stale_premises: list[dict[str, Any]]
    omitted: bool

    count: int
    entries: list[Entry]

    state: TaskState
    owner: str | None
    expires_at: str | None
    done: bool
    attempts: int
    failures: int
    claimed_at: str
    last_error: str
    cancelled_by: str
    available_at: str
    waiting_for: list[dict[str, Any]]


class Checkpoint(TypedDict):
    by: str
    at: str
    sections: NotRequired[dict[str, str]]


_OfClass = TypedDict("_OfClass", {"class": str})


class Record(_OfClass):
    id: str
    created_at: str
    updated_at: NotRequired[str]
    expires_at: str | None
    fields: dict[str, FieldState]
    checkpoints: dict[str, Checkpoint]
    snippet: NotRequired[str]
    snippet_field: NotRequired[str]


class RecordPage(TypedDict):
    records: list[Record]
    next_cursor: str | None
    history_cursor: str


class Snapshot(TypedDict):
    records: list[Record]
    history_cursor: str


class Written(TypedDict):
    versions: dict[str, int]


class Lease(TypedDict):
    owner: str | None
    expires_at: str | None
    version: int
    versions: NotRequired[dict[str, int]]


class NextTask(Lease):
    id: str
    record: NotRequired[Record]


class TaskCounts(TypedDict):
    counts: dict[TaskState, int]
    oldest_ready_at: str | None


class Event(TypedDict, total=False):
    action: Required[str]
    version: Required[int]
    at: Required[str]
    id: str
    field: str
    role: str
    value: Any
    unset: bool
    by: str
    worker: str
    strength: str
    evidence: str
    premises: list[dict[str, Any]]
    lease_seconds: float
    done: bool
    failed: bool
    retry_after_seconds: float
    owner: str
    former_owner: str


class HistoryPage(TypedDict):
    events: list[Event]
    next_cursor: str
    more: NotRequired[bool]


class BatchResult(TypedDict, total=False):
    ok: Any
    error: dict[str, Any]
