"""Which gateway to call, and as whom."""

import codecs
import inspect
import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import urlsplit

Token = str | Callable[[], str | Awaitable[str]]


def gateway_url(url: str | None) -> str:
    url = (url or os.environ.get("SLATEPLANE_URL") or "http://127.0.0.1:8080").strip()
    parts = urlsplit(url)
    has_extras = "@" in parts.netloc or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.hostname or has_extras:
        raise ValueError(
            "the gateway URL must look like http://127.0.0.1:8080 or https://example.com/path"
        )
    return url.rstrip("/")


class Credentials:
    def __init__(
        self, token: Token | None, token_file: str | os.PathLike[str] | None, worker: str | None
    ) -> None:
        if token is None and token_file is None:
            token = os.environ.get("SLATEPLANE_TOKEN")
            token_file = os.environ.get("SLATEPLANE_TOKEN_FILE")
        if token and token_file:
            raise ValueError("both a token and a token file are set: keep one of them")
        source = (lambda: _read_token_file(Path(token_file))) if token_file else token
        if not source:
            raise ValueError(
                "no token: set SLATEPLANE_TOKEN, or SLATEPLANE_TOKEN_FILE to a file that holds one"
            )
        self._source = source
        self._worker = (
            os.environ.get("SLATEPLANE_WORKER", "") if worker is None else worker
        ).strip()
        if not re.fullmatch("[ -~]*", self._worker):
            raise ValueError("a worker name must be printable ASCII")

    async def headers(self) -> dict[str, str]:
        token = self._source if isinstance(self._source, str) else self._source()
        token = (await token if inspect.isawaitable(token) else token).strip()
        # Checked here because httpx would quote a bad header, token and all, in its error.
        if not re.fullmatch("[!-~]+", token):
            raise ValueError('the token must be one word of ASCII, with no "Bearer" before it')
        headers = {"Authorization": f"Bearer {token}"}
        if self._worker:
            headers["Slateplane-Worker"] = self._worker
        return headers


def _read_token_file(file: Path) -> str:
    content = file.read_bytes()
    # Windows PowerShell's ">" writes UTF-16, and Notepad may add a byte order mark.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if not text.strip():
        raise ValueError(f"the token file {file} is empty")
    return text
