# Generated from the gateway's operations by `npm run contract`. Do not edit.

from typing import Any, Literal, NotRequired, TypedDict

__all__ = [
    "BatchAnswer",
    "BatchAnswerResultsItem1Error",
    "BatchResult",
    "Caller",
    "CallerLease",
    "ChangedTasks",
    "ChangedTasksRefusedItem",
    "Checkpoint",
    "Child",
    "ChildPage",
    "Claims",
    "ClassDescription",
    "ClassDescriptionCheckpoint",
    "ClassDescriptionSchedulesValue",
    "ClassDescriptionTtl",
    "ClassList",
    "ContextRecordParent",
    "CreateChildrenAnswer",
    "Dependency",
    "Entry",
    "ErrorGroup",
    "ErrorGroups",
    "Event",
    "FieldDescription",
    "FieldDescriptionGroupLimits",
    "FieldDescriptionGroupLimitsRate",
    "FieldDescriptionLimits",
    "FieldDescriptionLimitsRate",
    "FieldDescriptionUpstreamsValue",
    "FieldState",
    "FileInfo",
    "FreeTask",
    "GatewayErrorCode",
    "HistoryPage",
    "Lease",
    "ListStepsAnswer",
    "ListStepsAnswerStepsItem",
    "ListedRecordParent",
    "NextTask",
    "Operator",
    "PauseAnswer",
    "Premise",
    "Record",
    "RecordPage",
    "Refusal",
    "Released",
    "ResumeAnswer",
    "SaveStepAnswer",
    "Scopes",
    "StaleField",
    "Strength",
    "TaskCounts",
    "TaskCountsCounts",
    "TaskCountsGroupsItem",
    "TaskCountsGroupsItemCounts",
    "TaskState",
    "TaskStateUntil",
    "ValueStateStalePremisesItem",
    "Write",
    "Written",
]


Strength = Literal["shared-secret", "issuer-declared", "sa-bound", "pod-bound"]


_CallerLeaseKeys = TypedDict("_CallerLeaseKeys", {"class": str})


class CallerLease(_CallerLeaseKeys):
    id: str
    field: str
    version: int
    owner: str


class Caller(TypedDict):
    identity: str
    strength: Strength
    groups: NotRequired[list[str]]
    roles: dict[str, list[str]]
    lease: NotRequired[CallerLease]
    """For a lease token: the claim on which it acts."""


class FieldDescriptionLimitsRate(TypedDict):
    claims: int
    seconds: float


class FieldDescriptionLimits(TypedDict):
    concurrency: NotRequired[int]
    rate: NotRequired[FieldDescriptionLimitsRate]


class FieldDescriptionGroupLimitsRate(TypedDict):
    claims: int
    seconds: float


class FieldDescriptionGroupLimits(TypedDict):
    concurrency: NotRequired[int]
    rate: NotRequired[FieldDescriptionGroupLimitsRate]


class FieldDescriptionUpstreamsValue(TypedDict):
    counter: NotRequired[str]


class FieldDescription(TypedDict):
    type: Literal["string", "number", "integer", "boolean", "time", "object", "array", "file", "append", "task"]
    mode: Literal["versioned", "soft", "counter", "append", "task"]
    description: NotRequired[str]
    enum: NotRequired[list[Any]]
    schema: NotRequired[dict[str, Any]]
    immutable: NotRequired[Literal[True]]
    max: NotRequired[int]
    max_by: NotRequired[str]
    evidence: NotRequired[Literal["required"]]
    lease_seconds: NotRequired[float]
    fenced_by: NotRequired[str]
    index: NotRequired[Literal[True]]
    search: NotRequired[Literal[True]]
    relies_on: NotRequired[list[str]]
    priority_by: NotRequired[str]
    depends_on: NotRequired[str]
    after: NotRequired[list[str]]
    max_attempts: NotRequired[int]
    backoff_seconds: NotRequired[float]
    group_by: NotRequired[str]
    limits: NotRequired[FieldDescriptionLimits]
    group_limits: NotRequired[FieldDescriptionGroupLimits]
    not_before_by: NotRequired[str]
    deadline_by: NotRequired[str]
    timeout_seconds: NotRequired[float]
    when: NotRequired[dict[str, list[Any]]]
    upstreams: NotRequired[dict[str, FieldDescriptionUpstreamsValue]]
    min_identity_strength: Strength


_ClassDescriptionTtlKeys = TypedDict("_ClassDescriptionTtlKeys", {"from": NotRequired[Literal["lastChange"]]})


class ClassDescriptionTtl(_ClassDescriptionTtlKeys):
    after: str
    seconds: float
    on_expire: Literal["archive", "delete"]
    keep_archive_seconds: NotRequired[float]


class ClassDescriptionSchedulesValue(TypedDict):
    cron: str
    time_zone: str
    next_tick: str
    values: dict[str, Any]
    """Those that you may read."""


class ClassDescriptionCheckpoint(TypedDict):
    required: list[str]
    sections: list[str]


class Scopes(TypedDict):
    read: list[str]
    write: list[str]
    claim: list[str]
    manage: NotRequired[list[str]]
    delete: NotRequired[Literal[True]]
    limited: NotRequired[Literal[True]]
    """They hold only on some records."""


class ClassDescription(TypedDict):
    name: str
    namespace: str
    description: NotRequired[str]
    id_pattern: NotRequired[str]
    search_language: NotRequired[str]
    min_identity_strength: Strength
    fields: dict[str, FieldDescription]
    ttl: ClassDescriptionTtl | None
    schedules: NotRequired[dict[str, ClassDescriptionSchedulesValue]]
    checkpoint: ClassDescriptionCheckpoint
    roles: list[str]
    """The roles that you hold."""
    records: NotRequired[dict[str, dict[str, list[Any]]]]
    """Those of your roles that hold only on some records, with the values that each field
    must have one of.
    """
    role_descriptions: NotRequired[dict[str, str]]
    scopes: Scopes
    access: dict[str, Scopes]
    """Every role's scopes, over the fields in yours."""


class ClassList(TypedDict):
    classes: list[ClassDescription]


_ContextRecordParentKeys = TypedDict("_ContextRecordParentKeys", {"class": str})


class ContextRecordParent(_ContextRecordParentKeys):
    id: str
    task: str


class Entry(TypedDict):
    version: int
    value: Any
    by: str
    worker: NotRequired[str]
    at: str
    evidence: NotRequired[str]


TaskState = Literal["ready", "blocked", "held", "delayed", "waiting", "done", "failed", "cancelled"]


class Dependency(TypedDict):
    id: NotRequired[str]
    task: NotRequired[str]
    field: NotRequired[str]
    state: NotRequired[Literal["ready", "blocked", "held", "delayed", "waiting", "done", "failed", "cancelled", "missing"]]


class TaskStateUntil(TypedDict):
    children: NotRequired[Literal[True]]
    fields: NotRequired[list[str]]
    at: NotRequired[str]


class ValueStateStalePremisesItem(TypedDict):
    field: str
    version: int
    current_version: int


class FieldState(TypedDict):
    version: int
    """0, and nothing else, for a field that was never set. One that was unset has no value.
    A counter always has one.
    """
    count: NotRequired[int]
    entries: NotRequired[list[Entry]]
    owner: NotRequired[str | None]
    expires_at: NotRequired[str | None]
    done: NotRequired[bool]
    attempts: NotRequired[int]
    state: NotRequired[TaskState]
    failures: NotRequired[int]
    claimed_at: NotRequired[str]
    last_error: NotRequired[str]
    cancelled_by: NotRequired[str]
    available_at: NotRequired[str]
    waiting_for: NotRequired[list[Dependency]]
    until: NotRequired[TaskStateUntil]
    """A waiting task is ready once its children have ended, one of these fields has moved,
    or at this time.
    """
    value: NotRequired[Any]
    counter: NotRequired[Literal[True]]
    max: NotRequired[float]
    """Of a counter: its maximum on this record."""
    by: NotRequired[str]
    worker: NotRequired[str]
    strength: NotRequired[Literal["shared-secret", "issuer-declared", "sa-bound", "pod-bound", "operator"]]
    at: NotRequired[str]
    evidence: NotRequired[str]
    stale_premises: NotRequired[list[ValueStateStalePremisesItem]]
    omitted: NotRequired[Literal[True]]
    """Left out so that the reply fits its size limit."""


class Checkpoint(TypedDict):
    by: str
    at: str
    sections: NotRequired[dict[str, str]]
    omitted: NotRequired[Literal[True]]
    """Left out so that the reply fits its size limit."""


_ListedRecordParentKeys = TypedDict("_ListedRecordParentKeys", {"class": str})


class ListedRecordParent(_ListedRecordParentKeys):
    id: str
    task: str


_RecordKeys = TypedDict("_RecordKeys", {"class": str})


class Record(_RecordKeys):
    id: str
    created_at: str
    expires_at: str | None
    parent: NotRequired[ContextRecordParent | ListedRecordParent]
    fields: dict[str, FieldState]
    checkpoints: dict[str, Checkpoint]
    updated_at: NotRequired[str]
    """With fields or order_by: the last change that you may read."""
    snippet: NotRequired[str]
    """With search: the text around a match."""
    snippet_field: NotRequired[str]


class RecordPage(TypedDict):
    records: list[Record]
    next_cursor: str | None
    history_cursor: str
    """The class's history from here has every change since this page."""


class TaskCountsCounts(TypedDict):
    ready: int
    blocked: int
    held: int
    delayed: int
    waiting: int
    done: int
    failed: int
    cancelled: int


class TaskCountsGroupsItemCounts(TypedDict):
    ready: int
    blocked: int
    held: int
    delayed: int
    waiting: int
    done: int
    failed: int
    cancelled: int


class TaskCountsGroupsItem(TypedDict):
    group: str | float | None
    """Null for the records without a value."""
    counts: TaskCountsGroupsItemCounts
    claimable: int
    """How many of the ready tasks could be claimed now."""
    recent_claims: NotRequired[int]
    """The claims that count against its rate now."""


class TaskCounts(TypedDict):
    counts: TaskCountsCounts
    claimable: int
    """How many of the ready tasks could be claimed now."""
    recent_claims: NotRequired[int]
    """The claims that count against its rate now."""
    paused: bool
    oldest_ready_at: str | None
    """When the task that has been ready longest turned ready."""
    groups: NotRequired[list[TaskCountsGroupsItem]]
    next_cursor: NotRequired[str | None]


class ErrorGroup(TypedDict):
    error: str
    """The line of last_error that has its cause, with numbers and ids masked."""
    count: int
    ids: list[str]
    """A few of its records."""
    last_at: str


class ErrorGroups(TypedDict):
    errors: list[ErrorGroup]
    more: NotRequired[Literal[True]]
    """Older records have failed too, and were not counted."""


class ChangedTasksRefusedItem(TypedDict):
    id: str
    code: str
    message: str


class ChangedTasks(TypedDict):
    changed: int
    """With dry_run, how many match."""
    refused: list[ChangedTasksRefusedItem]
    """Those that matched, and were left as they are."""
    next_cursor: str | None


class FileInfo(TypedDict):
    version: int
    size: int
    """In bytes."""
    sha256: str
    """In hexadecimal."""
    media_type: str


class Premise(TypedDict):
    field: str
    version: int


class Written(TypedDict):
    versions: dict[str, int]


class Lease(TypedDict):
    owner: str
    expires_at: str
    version: int
    ends_in_seconds: NotRequired[float]
    """Given if the task's timeout or deadline ends the lease sooner than you asked."""
    token: NotRequired[str]
    """A bearer token for this claim alone, if you asked for one."""


class FreeTask(TypedDict):
    owner: None
    expires_at: None
    version: int


class Released(TypedDict):
    owner: None
    expires_at: None
    version: int
    versions: NotRequired[dict[str, int]]


class NextTask(TypedDict):
    id: str
    owner: str
    expires_at: str
    version: int
    ends_in_seconds: NotRequired[float]
    """Given if the task's timeout or deadline ends the lease sooner than you asked."""
    token: NotRequired[str]
    """A bearer token for this claim alone, if you asked for one."""
    steps: NotRequired[dict[str, Any]]
    """What earlier claims have saved, if any."""
    traceparent: NotRequired[str]
    """The W3C trace context in which the record was created."""
    record: NotRequired[Record]


class Claims(TypedDict):
    claims: list[NextTask]
    held_back: NotRequired[Literal[True]]
    """Tasks are ready, but a limit or a pause holds them back."""


_ChildKeys = TypedDict("_ChildKeys", {"class": str})


class Child(_ChildKeys):
    id: str
    state: Literal["ready", "blocked", "held", "delayed", "waiting", "done", "failed", "cancelled", "missing"]
    ended: bool
    """Also true of one that is blocked by a failed or cancelled task."""
    last_error: NotRequired[str]
    record: NotRequired[Record]
    created_at: NotRequired[str]
    """With overview, as are changed_at and parent_tasks."""
    changed_at: NotRequired[str]
    """The last event of the child's task."""
    parent_tasks: NotRequired[list[str]]
    """Those of its tasks that have made children."""


class ChildPage(TypedDict):
    children: list[Child]
    next_cursor: str | None
    counts: NotRequired[dict[str, int]]
    """With overview: how many are in each state, on all pages and whatever state was asked
    for.
    """


class Event(TypedDict):
    action: Literal["create", "write", "claim", "release", "reopen", "cancel", "checkpoint", "admin", "call", "lapse", "wake", "expire", "delete"]
    field: NotRequired[str]
    role: NotRequired[str]
    version: int
    value: NotRequired[Any]
    add: NotRequired[int]
    by: NotRequired[str]
    """Absent from lapse, wake and expire."""
    worker: NotRequired[str]
    strength: NotRequired[Literal["shared-secret", "issuer-declared", "sa-bound", "pod-bound", "operator"]]
    at: str
    evidence: NotRequired[str]
    premises: NotRequired[list[Premise]]
    lease_seconds: NotRequired[float]
    done: NotRequired[bool]
    failed: NotRequired[Literal[True]]
    waiting: NotRequired[Literal[True]]
    blocked: NotRequired[Literal[True]]
    resume: NotRequired[Literal[True]]
    unset: NotRequired[Literal[True]]
    former_owner: NotRequired[str]
    host_worker: NotRequired[str]
    full_lease_seconds: NotRequired[float]
    retry_after_seconds: NotRequired[float]
    upstream: NotRequired[str]
    """Of a call, as are method, path, status, cost and cut_off."""
    method: NotRequired[str]
    path: NotRequired[str]
    status: NotRequired[int]
    cost: NotRequired[int]
    cut_off: NotRequired[Literal[True]]
    id: NotRequired[str]
    owner: NotRequired[str]
    """Whose lease lapsed. Absent if a deadline passed while nobody held the task."""
    cause: NotRequired[Literal["timeout", "deadline"]]


class HistoryPage(TypedDict):
    events: list[Event]
    next_cursor: str
    more: NotRequired[Literal[True]]
    """There are more events already."""
    next_before: NotRequired[int]
    """With order=newest: pass it as before, for earlier events."""


class StaleField(TypedDict):
    field: str
    version: int
    value: NotRequired[Any]
    by: NotRequired[str]


class Refusal(TypedDict):
    code: Literal["INVALID_REQUEST", "INVALID_ID", "UNKNOWN_FIELD", "INVALID_VALUE", "EVIDENCE_REQUIRED", "UNAUTHENTICATED", "FORBIDDEN", "IDENTITY_TOO_WEAK", "NOT_FOUND", "CONFLICT", "HELD", "LEASE_LOST", "DONE", "BLOCKED", "CLOSED", "LIMITED", "LIMIT_REACHED", "ALREADY_EXISTS", "CHECKPOINT_REQUIRED", "CLASS_GONE", "CURSOR_EXPIRED", "TOO_LARGE", "IDEMPOTENCY_MISMATCH", "RATE_LIMITED", "UPSTREAM_FAILED", "UNAVAILABLE"]
    message: str
    path: NotRequired[str]
    field: NotRequired[str]
    stale: NotRequired[list[StaleField]]
    owner: NotRequired[str]
    expires_at: NotRequired[str]
    version: NotRequired[int]
    missing: NotRequired[list[str]]
    required: NotRequired[Strength]
    strength: NotRequired[Strength]
    state: NotRequired[TaskState]
    waiting_for: NotRequired[list[Dependency]]
    available_at: NotRequired[str]
    paused: NotRequired[bool]
    value: NotRequired[float]
    """Of the counter that is at its limit."""
    max: NotRequired[float]
    reason: NotRequired[Literal["released", "done", "failed", "waiting", "lapsed", "timeout", "deadline", "cancelled", "blocked", "forced", "gone", "credential", "role"]]
    """Why a lease token has ended."""
    by: NotRequired[str]
    evidence: NotRequired[str]
    index: NotRequired[int]
    """Of the call that an atomic batch was refused for."""
    was_made: NotRequired[bool]
    """The change was made, but its batch's reply has no room for it."""


class SaveStepAnswer(TypedDict):
    value: Any
    """That of the first save."""
    versions: NotRequired[dict[str, int]]
    """Of the writes, if this was the first."""


class ListStepsAnswerStepsItem(TypedDict):
    name: str
    value: Any
    at: str


class ListStepsAnswer(TypedDict):
    steps: list[ListStepsAnswerStepsItem]


class CreateChildrenAnswer(TypedDict):
    ids: list[str]


class PauseAnswer(TypedDict):
    paused: bool


class ResumeAnswer(TypedDict):
    paused: bool


class BatchAnswerResultsItem1Error(TypedDict):
    code: Literal["INVALID_REQUEST", "INVALID_ID", "UNKNOWN_FIELD", "INVALID_VALUE", "EVIDENCE_REQUIRED", "UNAUTHENTICATED", "FORBIDDEN", "IDENTITY_TOO_WEAK", "NOT_FOUND", "CONFLICT", "HELD", "LEASE_LOST", "DONE", "BLOCKED", "CLOSED", "LIMITED", "LIMIT_REACHED", "ALREADY_EXISTS", "CHECKPOINT_REQUIRED", "CLASS_GONE", "CURSOR_EXPIRED", "TOO_LARGE", "IDEMPOTENCY_MISMATCH", "RATE_LIMITED", "UPSTREAM_FAILED", "UNAVAILABLE"]
    message: str
    path: NotRequired[str]
    field: NotRequired[str]
    stale: NotRequired[list[StaleField]]
    owner: NotRequired[str]
    expires_at: NotRequired[str]
    version: NotRequired[int]
    missing: NotRequired[list[str]]
    required: NotRequired[Strength]
    strength: NotRequired[Strength]
    state: NotRequired[TaskState]
    waiting_for: NotRequired[list[Dependency]]
    available_at: NotRequired[str]
    paused: NotRequired[bool]
    value: NotRequired[float]
    """Of the counter that is at its limit."""
    max: NotRequired[float]
    reason: NotRequired[Literal["released", "done", "failed", "waiting", "lapsed", "timeout", "deadline", "cancelled", "blocked", "forced", "gone", "credential", "role"]]
    """Why a lease token has ended."""
    by: NotRequired[str]
    evidence: NotRequired[str]
    index: NotRequired[int]
    """Of the call that an atomic batch was refused for."""
    was_made: NotRequired[bool]
    """The change was made, but its batch's reply has no room for it."""
    status: int


class BatchResult(TypedDict):
    error: NotRequired[BatchAnswerResultsItem1Error]
    ok: NotRequired[Any]


class BatchAnswer(TypedDict):
    results: list[BatchResult]


class Write(TypedDict):
    field: str
    value: NotRequired[Any]
    """Of the field's type. For an append field, one new entry: any JSON value."""
    unset: NotRequired[bool]
    """In place of value: take the value away."""
    add: NotRequired[float]
    """For a counter, in place of value: a whole number above 0."""
    expected_version: NotRequired[int]
    """The version you read. A versioned field needs it unless it was never set (0). Appends
    and adds ignore it.
    """
    evidence: NotRequired[str]
    """What you relied on: a log line, a link, a measurement. Some fields require it."""


Operator = Literal["eq", "in", "gt", "gte", "lt", "lte", "contains", "set", "at_max"]


GatewayErrorCode = Literal["INVALID_REQUEST", "INVALID_ID", "UNKNOWN_FIELD", "INVALID_VALUE", "EVIDENCE_REQUIRED", "UNAUTHENTICATED", "FORBIDDEN", "IDENTITY_TOO_WEAK", "NOT_FOUND", "CONFLICT", "HELD", "LEASE_LOST", "DONE", "BLOCKED", "CLOSED", "LIMITED", "LIMIT_REACHED", "ALREADY_EXISTS", "CHECKPOINT_REQUIRED", "CLASS_GONE", "CURSOR_EXPIRED", "TOO_LARGE", "IDEMPOTENCY_MISMATCH", "RATE_LIMITED", "UPSTREAM_FAILED", "UNAVAILABLE", "INTERNAL"]
