"""Shared records and tasks for agents. `Client` blocks, and `AsyncClient` is its asyncio twin."""

from ._blocking import Claim, Client, Records
from ._client import AsyncClient
from ._records import AsyncRecords
from ._tasks.claim import AsyncClaim
from ._values import UNSET, Add
from .errors import (
    AlreadyExists,
    ChildFailed,
    Conflict,
    CursorExpired,
    Held,
    LeaseLost,
    NotFound,
    SlateplaneError,
    Waiting,
)
from .types import Event, Record

__all__ = [
    "UNSET",
    "Add",
    "AlreadyExists",
    "AsyncClaim",
    "AsyncClient",
    "AsyncRecords",
    "ChildFailed",
    "Claim",
    "Client",
    "Conflict",
    "CursorExpired",
    "Event",
    "Held",
    "LeaseLost",
    "NotFound",
    "Record",
    "Records",
    "SlateplaneError",
    "Waiting",
]
