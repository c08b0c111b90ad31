"""The thread on which blocking calls really run, and where leases are renewed meanwhile."""

import asyncio
import contextvars
import functools
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Twin = TypeVar("Twin")
Twin_co = TypeVar("Twin_co", covariant=True)

_loops: dict[int, asyncio.AbstractEventLoop] = {}


class _Exit(BaseException):
    """Carries a SystemExit or KeyboardInterrupt across the loop, which either would stop."""


def shared_loop() -> asyncio.AbstractEventLoop:
    """One for each process, since a fork leaves the thread behind."""
    pid = os.getpid()
    if pid not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=loop.run_forever, name="slateplane", daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


def start(call: Coroutine[Any, Any, Result]) -> Future[Result]:
    return asyncio.run_coroutine_threadsafe(call, shared_loop())


def run(call: Coroutine[Any, Any, Result]) -> Result:
    return result_of(start(call))


def result_of(future: Future[Result]) -> Result:
    try:
        return future.result()
    except _Exit as carrier:
        raise carrier.args[0] from None
    finally:
        # After Ctrl-C.
        future.cancel()


async def in_thread(function: Callable[..., Result], *arguments: object) -> Result:
    """Runs the user's blocking code. A thread cannot be cancelled, so this waits for its end."""

    def guarded() -> Result:
        try:
            result = function(*arguments)
        except (SystemExit, KeyboardInterrupt) as exit:
            raise _Exit(exit) from None
        except StopIteration as error:
            raise RuntimeError("the function raised StopIteration") from error
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("an async function needs an AsyncClient")
        return result

    executor = ThreadPoolExecutor(1, "slateplane-job")
    running = asyncio.wrap_future(executor.submit(contextvars.copy_context().run, guarded))
    executor.shutdown(wait=False)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


class Blocking(Generic[Twin_co]):
    """Has an async twin, which holds all the rules."""

    def __init__(self, twin: Twin_co) -> None:
        self._twin = twin


def blocking(
    method: Callable[Concatenate[Twin, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate[Blocking[Twin], Arguments], Result]:
    @functools.wraps(method)
    def call(self: Blocking[Twin], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return run(method(self._twin, *args, **kwargs))

    return call


def blocking_iterator(
    method: Callable[Concatenate[Twin, Arguments], AsyncGenerator[Result, None]],
) -> Callable[Concatenate[Blocking[Twin], Arguments], Iterator[Result]]:
    @functools.wraps(method)
    def iterate(
        self: Blocking[Twin], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Iterator[Result]:
        items = method(self._twin, *args, **kwargs)

        async def next_item() -> Result:
            return await anext(items)

        try:
            while True:
                yield run(next_item())
        except StopAsyncIteration:
            return

    return iterate
