import asyncio
import time

import pytest

from slateplane import AsyncClient, Client, LeaseLost, NotFound, SlateplaneError, Waiting


def test_an_agent_with_only_a_token_takes_steps_and_waits(jobs, id):
    thoughts, errors = [], []

    def job(held):
        with Client(token=held.token) as agent:
            with pytest.raises(NotFound):
                agent.records("jobs").get("another")
            try:
                with agent.hold_own() as claim:
                    claim.step("think", lambda: thoughts.append(claim.id) or "x", into="result")
                    claim.sleep("nap", 0.001)
                    claim.batch([{"operation": "write", "writes": {"group": "finished"}}])
            except Waiting:
                pass

    while not jobs.get(id)["fields"]["build"]["done"] and not errors:
        jobs.work(
            "build",
            job,
            where={"group": id},
            token=True,
            drain=True,
            on_error=lambda error, _: errors.append(error),
        )
    fields = jobs.get(id)["fields"]
    assert (errors, thoughts) == ([], [id])
    assert (fields["result"]["value"], fields["group"]["value"]) == ("x", "finished")


def test_an_async_agent_releases_its_task_and_the_token_ends(id):
    async def main():
        async with (
            AsyncClient() as client,
            client.records("jobs").hold(id, "build", token=True) as held,
            AsyncClient(token=held.token) as agent,
        ):
            assert (await held.mcp_connection())[1]["Authorization"] == f"Bearer {held.token}"
            async with agent.hold_own() as claim:
                await claim.release(done=True, writes={"result": "mine"})
            with pytest.raises(LeaseLost) as loss:
                await agent.whoami()
            assert loss.value.details["reason"] == "done"

    asyncio.run(main())


def test_a_job_is_told_that_its_task_was_blocked_under_its_agent(jobs, id):
    with jobs.hold(id, "build"):
        pass
    with pytest.raises(LeaseLost), jobs.hold(id, "review", token=True) as held:
        held.step("think", lambda: 1)
        jobs.reopen(id, "build")


def test_a_long_lease_with_a_token_is_renewed_early(jobs, id, monkeypatch):
    monkeypatch.setattr("slateplane._tasks.lease.TOKEN_RENEWAL_SECONDS", 0.05)
    with jobs.hold(id, "build", lease_seconds=3600, token=True):
        seen, give_up_at = set(), time.monotonic() + 60
        while len(seen) < 2:
            assert time.monotonic() < give_up_at
            seen.add(jobs.get(id)["fields"]["build"]["expires_at"])


def test_only_a_lease_token_has_a_claim_of_its_own():
    with Client() as client, pytest.raises(SlateplaneError, match="lease token"), client.hold_own():
        pass
