import asyncio
import contextlib
import contextvars
import os
import signal
import sys
import threading
import time

import pytest

from slateplane import AsyncClient, Client, Conflict, LeaseLost, SlateplaneError


def build(jobs, id):
    return jobs.get(id)["fields"]["build"]


def test_a_lease_that_cannot_be_renewed_is_given_up(id, proxy):
    with (
        Client(proxy.url) as client,
        pytest.raises(LeaseLost, match="ran out"),
        client.records("jobs").hold(id, "build", lease_seconds=3) as claim,
    ):
        proxy.down = True
        assert claim.lost.wait(60)


def test_a_refused_hand_off_leaves_the_task_held(jobs, id):
    with jobs.hold(id, "build") as claim:
        with pytest.raises(Conflict):
            claim.release(done=True, writes={"result": "x"}, premises={"group": 0})
        claim.write({"result": "y"})
    assert build(jobs, id)["done"]


def test_any_error_can_be_a_reason(jobs, id):
    with pytest.raises(OSError), jobs.hold(id, "build"):
        raise OSError("bad \0 \udcff" + "x" * 10**6)
    assert build(jobs, id)["last_error"].splitlines()[-1].startswith("OSError: bad \ufffd \ufffdx")


def test_an_exit_in_a_job_frees_its_task_with_no_failure(jobs, id):
    with pytest.raises(SystemExit):
        jobs.work("build", lambda _: sys.exit(3), where={"group": id})
    assert (build(jobs, id)["state"], build(jobs, id)["failures"]) == ("ready", 0)


def test_an_async_job_is_refused_by_the_blocking_client(jobs, id):
    async def job(_):
        pass

    errors = []
    jobs.work("build", job, where={"group": id}, drain=True, on_error=lambda *e: errors.append(e))
    assert (str(errors[0][0]), errors[0][1]) == ("an async function needs an AsyncClient", id)
    assert not build(jobs, id)["done"]


def test_stop_ends_workers_that_wait_and_lets_a_job_finish(jobs, id):
    stop = threading.Event()
    jobs.work("build", lambda _: stop.set(), where={"group": id}, concurrency=3, stop=stop)
    assert build(jobs, id)["done"]


def test_ctrl_c_lets_a_job_finish(jobs, id):
    def job(claim):
        os.kill(os.getpid(), signal.SIGINT)
        claim.write({"result": "after"})

    with pytest.raises(KeyboardInterrupt):
        jobs.work("build", job, where={"group": id})
    assert build(jobs, id)["done"]


def test_a_lost_lease_cancels_an_async_block(jobs, id):
    async def main():
        async with AsyncClient() as client:
            records = client.records("jobs")
            with pytest.raises(LeaseLost, match="cancelled"):
                async with records.hold(id, "build", lease_seconds=6):
                    await records.cancel(id, "build")
                    await asyncio.Event().wait()
            assert asyncio.current_task().cancelling() == 0

    asyncio.run(main())


def test_cancelling_async_work_frees_its_task_with_no_failure(jobs, id):
    async def main():
        async def job(_):
            working.cancel()
            await asyncio.Event().wait()

        async with AsyncClient() as client:
            work = client.records("jobs").work("build", job, where={"group": id}, concurrency=2)
            working = asyncio.create_task(work)
            with pytest.raises(asyncio.CancelledError):
                await working

    asyncio.run(main())
    assert (build(jobs, id)["state"], build(jobs, id)["failures"]) == ("ready", 0)


def run_async(main, url=None):
    async def connected():
        async with AsyncClient(url) as client:
            await main(client.records("jobs"))

    asyncio.run(connected())


@pytest.mark.parametrize("by", ["caller", "shutdown"])
def test_a_job_that_catches_its_cancellation_is_not_done(jobs, id, by):
    async def main(records):
        begun = asyncio.Event()

        async def job(_):
            begun.set()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            return 7

        before = asyncio.all_tasks()
        working = asyncio.create_task(records.work("build", job, where={"group": id}, into="copy"))
        await begun.wait()
        # As `asyncio.run` does at its end, and with the pool last.
        for other in asyncio.all_tasks() - before - {working} if by == "shutdown" else ():
            other.cancel()
        working.cancel()
        with pytest.raises(asyncio.CancelledError):
            await working

    run_async(main)
    assert (build(jobs, id)["state"], build(jobs, id)["failures"]) == ("ready", 0)
    assert "value" not in jobs.get(id)["fields"]["copy"]


if sys.version_info >= (3, 13):

    def test_a_block_that_catches_its_cancellation_is_not_done(jobs, id):
        async def main(records):
            async with records.hold(id, "build"):
                asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.Event().wait()

        with pytest.raises(asyncio.CancelledError):
            run_async(main)
        assert (build(jobs, id)["state"], build(jobs, id)["failures"]) == ("ready", 0)


def test_a_task_group_whose_error_is_handled_is_no_cancellation(jobs, id):
    async def fetch_page():
        raise ConnectionError("no route")

    async def job(_):
        with pytest.raises(ExceptionGroup):
            async with asyncio.TaskGroup() as group:
                group.create_task(fetch_page())

    async def main(records):
        await records.work("build", job, where={"group": id}, drain=True)
        async with records.hold(id, "review") as claim:
            await job(claim)

    run_async(main)
    assert jobs.get(id)["fields"]["review"]["done"]


def test_a_task_group_gives_its_cause_and_where_it_was_raised(jobs, id):
    async def fetch_page():
        raise ConnectionError("no route")

    async def main(records):
        async with records.hold(id, "build"), asyncio.TaskGroup() as group:
            group.create_task(fetch_page())

    with pytest.raises(ExceptionGroup):
        run_async(main)
    *_, place, cause = build(jobs, id)["last_error"].splitlines()
    assert (place.split()[-1], cause) == ("fetch_page", "ConnectionError: no route")


def test_the_root_cause_of_a_long_chain_comes_last(jobs, id):
    error = KeyError("root")
    for depth in range(30):
        error, error.__cause__ = ValueError(str(depth) * 900), error
    with pytest.raises(ValueError), jobs.hold(id, "build"):
        raise error
    text = build(jobs, id)["last_error"]
    assert (len(text), text.splitlines()[-1]) == (4000, "KeyError: 'root'")


def test_a_cancelled_helper_fails_a_held_task(jobs, id):
    async def main(records):
        async with records.hold(id, "build"):
            helper = asyncio.create_task(asyncio.Event().wait())
            helper.cancel()
            await helper

    with pytest.raises(asyncio.CancelledError):
        run_async(main)
    assert build(jobs, id)["failures"] == 1


def test_a_cancellation_waits_for_an_outcome_that_is_on_its_way(jobs, id, proxy):
    async def main(records):
        async with records.hold(id, "build"):
            proxy.faults = [503, 503, 503]
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)

    with pytest.raises(asyncio.CancelledError):
        run_async(main, proxy.url)
    assert (build(jobs, id)["state"], proxy.faults) == ("done", [])


def test_a_release_does_not_overtake_a_write(jobs, id, proxy):
    async def main(records):
        async with records.hold(id, "build") as claim:
            proxy.faults = [503]
            writing = asyncio.create_task(claim.write({"result": "in time"}))
        await writing

    run_async(main, proxy.url)
    assert jobs.get(id)["fields"]["result"]["value"] == "in time"


def test_a_write_that_always_meets_a_fault_fails_its_job(jobs, id, proxy):
    with (
        Client(proxy.url, retries=1) as client,
        pytest.raises(SlateplaneError, match="BAD_RESPONSE"),
        client.records("jobs").hold(id, "build") as claim,
    ):
        proxy.faults = [403, 403]
        claim.write({"result": "what a firewall dislikes"})
    assert build(jobs, id)["failures"] == 1


def test_an_outcome_outlasts_a_token_that_cannot_be_read(jobs, id):
    unreadable = []

    def token():
        if unreadable:
            raise unreadable.pop()
        return os.environ["SLATEPLANE_TOKEN"]

    with Client(token=token) as client, client.records("jobs").hold(id, "build"):
        unreadable += [OSError(), OSError()]
    assert (build(jobs, id)["state"], unreadable) == ("done", [])


@pytest.mark.parametrize("option", [{"lease_seconds": 0}, {"retry_after_seconds": "1m"}])
def test_a_bad_time_is_refused_before_any_claim(jobs, id, option):
    with pytest.raises(SlateplaneError, match=next(iter(option))):
        jobs.work("build", print, where={"group": id}, drain=True, **option)
    with pytest.raises(SlateplaneError, match=next(iter(option))), jobs.hold(id, "build", **option):
        pass
    assert build(jobs, id)["attempts"] == 0


def test_no_task_is_claimed_after_a_job_has_stopped_its_pool(jobs, id):
    jobs.create(f"{id}-next", {"group": id})
    stop = threading.Event()
    jobs.work("build", lambda _: stop.set(), where={"group": id}, stop=stop)
    assert [event["action"] for event in jobs.history(f"{id}-next")["events"]] == [
        "create",
        "write",
    ]


def test_each_job_starts_from_the_context_of_its_pool(jobs, id):
    jobs.create(f"{id}-next", {"group": id})
    variable, seen = contextvars.ContextVar("variable"), []

    async def job(claim):
        seen.append(variable.get())
        variable.set(claim.id)

    async def main(records):
        variable.set("pool")
        await records.work("build", job, where={"group": id}, drain=True)

    run_async(main)
    assert seen == ["pool", "pool"]


def test_a_task_that_came_after_a_long_wait_is_renewed_before_its_job(jobs, id, proxy):
    stop = threading.Event()
    where = {"group": f"{id}-late"}

    def create_late():
        while not any("wait" in (body or {}) for _, body in proxy.seen):
            time.sleep(0.01)
        # More than a third of the lease.
        time.sleep(2.1)
        jobs.create(f"{id}-late", where)

    def job(_):
        last_requests.append(proxy.seen[-1][0])
        stop.set()

    last_requests = []
    threading.Thread(target=create_late).start()
    with Client(proxy.url) as client:
        client.records("jobs").work("build", job, where=where, lease_seconds=6, stop=stop)
    assert last_requests == [f"/v1/classes/jobs/records/{id}-late/tasks/build/renew"]


def test_a_pool_stores_what_each_job_returns(jobs, id):
    names = ["fresh", "redone", "edited", "mistyped"]
    for name in names:
        jobs.create(f"{id}-{name}", {"group": id} | ({"copy": 1} if name == "redone" else {}))

    def job(claim):
        if claim.id.endswith("edited"):
            jobs.write(claim.id, {"copy": 1})
        return None if claim.id == id else "seven" if claim.id.endswith("mistyped") else 7

    options = {"where": {"group": id}, "concurrency": 3, "drain": True, "on_error": lambda *_: None}
    with pytest.raises(SlateplaneError, match="not a field that you may"):
        jobs.work("build", job, into="spent", **options)
    jobs.work("build", job, into="copy", **options)
    fields = [jobs.get(each)["fields"] for each in [id, *(f"{id}-{name}" for name in names)]]
    assert [(each["copy"].get("value"), each["build"]["state"]) for each in fields] == [
        (None, "done"),
        (7, "done"),
        (7, "done"),
        (1, "delayed"),
        (None, "delayed"),
    ]
