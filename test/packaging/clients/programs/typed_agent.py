"""For mypy alone. Under --strict, an ignore that is not needed is an error."""

from typing import assert_type

from slateplane import AsyncClient, Claim, Client, Event, Record


def job(claim: Claim) -> None:
    assert_type(claim.write({"result": "x"})["versions"], dict[str, int])


jobs = Client().records("jobs")
assert_type(jobs.get("a"), Record)
assert_type(next(jobs.follow(cursor="now")), Event)
jobs.work("build", job, concurrency=2, where={"group": "a"})
jobs.get(7)  # type: ignore[arg-type]
jobs.list(order="rank")  # type: ignore[call-arg]


async def main() -> None:
    async with AsyncClient().records("jobs").hold("a", "build") as claim:
        assert_type(await claim.get(), Record)
        await claim.release(done="yes")  # type: ignore[arg-type]
