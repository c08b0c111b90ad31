"""What calls take and give. Replies are plain dictionaries, with the keys of the HTTP API."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from ._generated.types import *  # noqa: F403
from ._generated.types import FileInfo, Operator, Record, Write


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


class Snapshot(TypedDict):
    records: list[Record]
    history_cursor: str


class DownloadedFile(FileInfo):
    bytes: bytes
