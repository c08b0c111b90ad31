"""Refusals. Each has a `code`, and those that programs usually handle have a class too."""

import itertools
import random
import re
from typing import Any, Literal

from ._generated.types import Child, GatewayErrorCode

ErrorCode = GatewayErrorCode | Literal["UNREACHABLE", "BAD_RESPONSE"]


class SlateplaneError(Exception):
    """A refusal by the gateway, or `UNREACHABLE` or `BAD_RESPONSE` when none answered."""

    def __init__(
        self,
        code: ErrorCode,
        message: str,
        details: dict[str, Any] | None = None,
        status: int | None = None,
    ) -> None:
        # All of them, so that the error survives pickling.
        super().__init__(code, message, details, status)
        self.code = code
        self.message = message
        self.details = details or {}
        self.status = status
        self.retry_after_seconds = 0.0
        """How long the reply said to wait before trying again."""
        # The calls of a batch get copies of its error, so they pause alike and come back as one.
        self._jitter = random.uniform(0.5, 1)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def is_transient(self) -> bool:
        """Whether the same call may succeed later."""
        return self.code in ("UNREACHABLE", "UNAVAILABLE", "RATE_LIMITED")


class NotFound(SlateplaneError):
    """There is no such record or class."""


class AlreadyExists(SlateplaneError):
    """Someone else created the record first."""


class Conflict(SlateplaneError):
    """A field has moved. `details["stale"]` lists each, with its version and value."""


class Held(SlateplaneError):
    """Someone holds a live lease on the task."""


class LeaseLost(SlateplaneError):
    """The lease lapsed, or the task was cancelled. Stop the work."""


class CursorExpired(SlateplaneError):
    """The feed no longer reaches back to the cursor. List again."""


class Waiting(BaseException):
    """Ends a job's run when it begins to wait. Let it pass: the job is run again afterwards."""

    def __init__(self, version: int) -> None:
        super().__init__(version)
        self.version = version
        """The claim that has ended."""

    def __str__(self) -> str:
        return "The job has begun to wait, and will be run again."


class ChildFailed(Exception):
    """Some of a job's children ended without being done."""

    def __init__(self, name: str, children: list[Child]) -> None:
        super().__init__(name, children)
        self.name = name
        self.children = children

    def __str__(self) -> str:
        first = self.children[0]
        count = "A child" if len(self.children) == 1 else f"{len(self.children)} children"
        text = f"{first['class']}/{first['id']} is {first['state']}"
        cause = _cause_of(first.get("last_error", ""))
        return f'{count} of "{self.name}" ended without being done. {text}{cause and ": "}{cause}'


_EXCEPTION = re.compile(
    r"(?:[\w.$]{0,200}(?:Error|Exception)(?: \[\w{1,100}\])?|panic|fatal error):", re.ASCII
)


def _cause_of(last_error: str) -> str:
    """The root exception's first line, or else the last line, as in the gateway's error groups."""
    lines = [line for each in re.split(r"[\r\n]", last_error) if (line := each.strip())]
    root = list(itertools.takewhile(lambda line: line != "Caused by:", reversed(lines)))
    return next(filter(_EXCEPTION.match, root), root[0] if root else "")


_CLASSES: dict[ErrorCode, type[SlateplaneError]] = {
    "NOT_FOUND": NotFound,
    "ALREADY_EXISTS": AlreadyExists,
    "CONFLICT": Conflict,
    "HELD": Held,
    "LEASE_LOST": LeaseLost,
    "CURSOR_EXPIRED": CursorExpired,
}


def from_body(error: dict[str, Any], status: int | None = None) -> SlateplaneError:
    """The exception for the `error` of a reply, or of one result of a batch."""
    details = dict(error)
    code, message = details.pop("code"), details.pop("message")
    status = details.pop("status", status)
    return _CLASSES.get(code, SlateplaneError)(code, message, details, status)
