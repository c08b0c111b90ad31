import asyncio
import os
import signal
import sys
import threading

import pytest

from slateplane import AsyncClient, Client, Conflict, LeaseLost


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
    assert build(jobs, id)["last_error"].startswith("OSError: bad \ufffd \ufffdx")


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
