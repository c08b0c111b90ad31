import os
import ssl
from typing import Self

from ._records import AsyncRecords
from ._settings import Credentials, Token, gateway_url
from ._transport import Transport
from .types import Caller, ClassDescription


class Connection:
    def __init__(
        self,
        url: str | None = None,
        *,
        token: Token | None = None,
        token_file: str | os.PathLike[str] | None = None,
        worker: str | None = None,
        retries: int = 6,
        timeout: float = 30,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        """
        Args:
            url: The gateway. Default: `SLATEPLANE_URL`, else `http://127.0.0.1:8080`.
            token: A token, or a function that gives the current one. Default: `SLATEPLANE_TOKEN`.
            token_file: Read again for each request. Default: `SLATEPLANE_TOKEN_FILE`.
            worker: Tells apart workers that share an identity. Default: `SLATEPLANE_WORKER`.
            retries: How often a call is repeated while the gateway is unavailable.
            timeout: Seconds for each attempt, on top of any `wait`.
            verify: As httpx takes it: a context that trusts your own CA, for example.
        """
        credentials = Credentials(token, token_file, worker)
        self._transport = Transport(gateway_url(url), credentials, retries, timeout, verify)


class AsyncClient(Connection):
    """A gateway, for asyncio."""

    def records(self, class_name: str) -> AsyncRecords:
        return AsyncRecords(self._transport, class_name)

    async def whoami(self) -> Caller:
        return await whoami(self._transport)

    async def classes(self) -> list[ClassDescription]:
        """The classes in which the caller has a role."""
        return await classes(self._transport)

    async def aclose(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


async def whoami(transport: Transport) -> Caller:
    caller: Caller = await transport.read("/v1/whoami")
    return caller


async def classes(transport: Transport) -> list[ClassDescription]:
    listed: list[ClassDescription] = (await transport.read("/v1/classes"))["classes"]
    return listed
