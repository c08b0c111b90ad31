"""A pool of the blocking or the async Python client. Its jobs do what the director says."""

import asyncio
import concurrent.futures
import contextlib
import datetime
import inspect
import json
import signal
import sys
import threading
from urllib.parse import urlsplit

from slateplane import AsyncClient, Client, SlateplaneError, Waiting

IS_ASYNC = sys.argv[1] == "async"
POOL = json.loads(sys.argv[-1])
DIRECTOR = urlsplit(POOL["director"])
THREADS = concurrent.futures.ThreadPoolExecutor(32)
STARTED = []


async def next_step(claim, result, suffix=""):
    body = json.dumps({"id": claim.id + suffix, "version": claim.version, "result": result})
    reader, writer = await asyncio.open_connection(DIRECTOR.hostname, DIRECTOR.port)
    try:
        head = f"POST {DIRECTOR.path or '/'} HTTP/1.0\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        return json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
    finally:
        writer.close()


async def result_of(call, *args, **options):
    try:
        if inspect.isawaitable(answer := call(*args, **options)):
            await answer
    except SlateplaneError as error:
        return error.code
    return "ok"


async def durable(claim, step):
    """A step's action gives the `value`, or is a job of its own for the director if `directed`."""
    name, options, ran = step.get("name"), step.get("options", {}), []

    async def action():
        ran.append(True)
        if step.get("directed"):
            await next_step(claim, None, f"/{name}")
        value = step.get("value")
        return (datetime.datetime.fromtimestamp(0, datetime.UTC),) if value == "<epoch>" else value

    match step["do"]:
        case "step":
            arguments = name, action if IS_ASYNC else lambda: asyncio.run(action())
        case "sleep":
            arguments = name, step["duration"]
        case "wait_for":
            arguments = (step["field"],)
        case "children":
            arguments = name, POOL["class"], step["values"]
    call = getattr(claim, step["do"])
    answer = call(*arguments, **options) if IS_ASYNC else in_thread(call, *arguments, **options)
    return {"value": await answer, "ran": bool(ran)}


def in_thread(call, *arguments, **options):
    """Unlike `asyncio.to_thread`, it lets the job end while the thread runs on."""
    return asyncio.wrap_future(THREADS.submit(call, *arguments, **options))


async def take(claim, step):
    match step:
        case {"do": "throw", "message": message, "cause": cause, "group": True}:
            raise ExceptionGroup(message, [OSError(cause)])
        case {"do": "throw", "message": message, **rest}:
            cause = OSError(rest["cause"]) if "cause" in rest else None
            for _ in range(rest.get("wrappers", 0)):
                cause, cause.__cause__ = RuntimeError("wrapper"), cause
            raise RuntimeError(message) from cause
        case {"do": "cancelled_helper"}:
            helper = asyncio.create_task(asyncio.Event().wait())
            helper.cancel()
            await helper
        case {"do": "write", "writes": writes}:
            return await result_of(claim.write, writes)
        case {"do": "release", "options": options}:
            return await result_of(claim.release, **options)
        case {"do": "token"}:
            return claim.token
        case {"do": "batch", "calls": calls}:
            return await result_of(claim.batch, calls)
        case {"do": "together", "steps": steps}:
            return await asyncio.gather(*(durable(claim, each) for each in steps))
        case {"do": "start", "step": started}:
            STARTED.append(asyncio.create_task(durable(claim, started)))
            return "ok"
        case {"do": "step" | "sleep" | "wait_for" | "children"}:
            try:
                return await durable(claim, step)
            except SlateplaneError as error:
                return {"error": error.code, "message": error.message}
    raise ValueError(f"unknown step: {step}")


async def obey(claim):
    result = None
    while (step := await next_step(claim, result))["do"] != "return":
        if step["do"] == "await_loss":
            with contextlib.suppress(*[asyncio.CancelledError] if step.get("stubborn") else []):
                await asyncio.Event().wait() if IS_ASYNC else claim.lost.wait()
            break
        try:
            result = await take(claim, step)
        except Waiting:
            if not step.get("stubborn"):
                raise
            result = "Waiting"
    return step.get("value")


def on_error(error, id):
    line = json.dumps({"id": id, "code": getattr(error, "code", None)})
    # One write, since listeners may run in several threads.
    print(f"{line}\n", end="", flush=True)


def work(client, job, stop):
    records = client.records(POOL["class"])
    return records.work(POOL["task"], job, stop=stop, on_error=on_error, **POOL["options"])


async def work_async():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await work(AsyncClient(), obey, stop)


def work_blocking():
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    work(Client(), lambda claim: asyncio.run(obey(claim)), stop)


asyncio.run(work_async()) if IS_ASYNC else work_blocking()
