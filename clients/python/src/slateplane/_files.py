"""Uploads and downloads of file fields."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypedDict

from ._calls import Call, invalid_request, make_call, premise_list
from ._http import FilePart
from .errors import Conflict, SlateplaneError
from .types import DownloadedFile, Premises

# The most that a gateway on Lambda sends at a time. A part that fails is asked for again alone.
PART_BYTES = 4 * 2**20
MOST_FRESH_STARTS = 3

FileContent = bytes | bytearray | memoryview | str


class UploadOptions(TypedDict, total=False):
    media_type: str
    """Default: plain text for a str, and otherwise application/octet-stream."""
    expected_version: int
    """The version that was read. A versioned field needs it once it is set."""
    evidence: str
    premises: Premises
    idempotency_key: str


class DownloadOptions(TypedDict, total=False):
    archived: bool
    namespace: str


def upload_call(class_name: str, content: FileContent, given: Mapping[str, Any]) -> Call:
    if not isinstance(content, FileContent):
        raise invalid_request("content", "must be bytes or a str. For a Path, use read_bytes().")
    inputs = dict(given)
    usual = "text/plain;charset=utf-8" if isinstance(content, str) else "application/octet-stream"
    media_type = inputs.pop("media_type", None) or usual
    if not re.fullmatch("[ -~]+", media_type):
        raise invalid_request("media_type", "must be printable ASCII.")
    premises = premise_list(inputs.pop("premises", None) or {})
    call = make_call(class_name, "upload_file", inputs)
    call.inputs["premises"] = [f"{each['field']}:{each['version']}" for each in premises]
    body = content.encode() if isinstance(content, str) else bytes(content)
    return call._replace(content=body, headers={"Content-Type": media_type})


async def download(
    send: Callable[[Call], Awaitable[FilePart]], class_name: str, given: Mapping[str, Any]
) -> DownloadedFile:
    """All parts are of one version. If the file is replaced meanwhile, it starts again."""

    async def read_part(start: int, version: int | None) -> DownloadedFile:
        call = make_call(class_name, "download_file", {**given, "version": version})
        wanted = {"Range": f"bytes={start}-{start + PART_BYTES - 1}"}
        return _part_of(await send(call._replace(headers=wanted)), start)

    fresh_starts = 0
    while True:
        try:
            file = await read_part(0, None)
            content = bytearray(file["bytes"])
            while len(content) < file["size"]:
                content += (await read_part(len(content), file["version"]))["bytes"]
            return {**file, "bytes": bytes(content)}
        except Conflict:
            if (fresh_starts := fresh_starts + 1) > MOST_FRESH_STARTS:
                raise


def _part_of(part: FilePart, start: int) -> DownloadedFile:
    headers, content = part
    sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
    first, size = map(int, sent.groups()) if sent else (0, len(content))
    if first != start or (size > 0 and not content):
        message = "The gateway sent another part of the file than was asked for."
        raise SlateplaneError("BAD_RESPONSE", message)
    return {
        "version": int(headers["Slateplane-Version"]),
        "size": size,
        "sha256": headers.get("ETag", "").removeprefix("W/").strip('"'),
        "media_type": headers.get("Content-Type", ""),
        "bytes": content,
    }
