"""`real_jobs.py SIDE COUNT` queues jobs with 1 KB of input, runs them, and prints jobs a second.

Each job stores a result in Postgres. The time runs from the first job until the last is finished.
"""

import asyncio
import base64
import json
import os
import sys
import time
import uuid

WORKERS = 16
URL = os.environ["DATABASE_URL"]
RESULTS = "create table if not exists python_results (result jsonb)"
job_times = []


def new_input():
    return {"text": base64.b64encode(os.urandom(750)).decode()}


def think(given):
    job_times.append(time.perf_counter())
    return {"length": len(given["text"]), "summary": given["text"][:100]}


async def run_slateplane(count):
    from slateplane import AsyncClient

    async def job(claim):
        return think(claim.record["fields"]["input"]["value"])

    async with AsyncClient() as client:
        jobs = client.records("jobs")
        for _ in range(count // 100):
            ids = [str(uuid.uuid4()) for _ in range(100)]
            await asyncio.gather(*(jobs.create(id, {"input": new_input()}) for id in ids))
        await jobs.work(
            "work", job, concurrency=WORKERS, drain=True, fields=["input"], into="result"
        )
        return time.perf_counter()


async def run_pgqueuer(count):
    import asyncpg
    from pgqueuer import Queries, QueueManager

    connection, pool = await asyncpg.connect(URL), await asyncpg.create_pool(URL)
    queries = Queries.from_asyncpg_connection(connection)
    if not await queries.schema_is_installed():
        await queries.install()
    await pool.execute(RESULTS)
    payloads = [json.dumps(new_input()).encode() for _ in range(count)]
    await queries.enqueue(["real"] * count, payloads, [0] * count)
    manager = QueueManager(queries)

    @manager.entrypoint("real")
    async def real(job):
        result = think(json.loads(job.payload))
        await pool.execute("insert into python_results values ($1)", json.dumps(result))

    running = asyncio.create_task(
        manager.run(batch_size=WORKERS // 2, max_concurrent_tasks=WORKERS)
    )
    # Its own way to drain pauses at the end, which would be measured too.
    while len(job_times) < count or await pool.fetchval("select count(*) from pgqueuer"):  # noqa: ASYNC110
        await asyncio.sleep(0.005)
    ended = time.perf_counter()
    manager.shutdown.set()
    await running
    return ended


async def run_procrastinate(count):
    import procrastinate

    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=URL))

    @app.task(name="real")
    async def real(text):
        result = json.dumps(think({"text": text}))
        await app.connector.execute_query_async(
            "insert into python_results values (%(r)s)", r=result
        )

    async with app.open_async():
        if not await app.check_connection_async():
            await app.schema_manager.apply_schema_async()
        await app.connector.execute_query_async(RESULTS)
        await real.batch_defer_async(*(new_input() for _ in range(count)))
        await app.run_worker_async(concurrency=WORKERS, wait=False)
        return time.perf_counter()


def run_dbos(count):
    from dbos_queue import drain

    return drain(think, [[new_input()] for _ in range(count)], lambda: len(job_times) == count)


def main():
    side, count = sys.argv[1], int(sys.argv[2])
    ended = run_dbos(count) if side == "dbos" else asyncio.run(globals()[f"run_{side}"](count))
    assert len(job_times) == count, f"{len(job_times)} of {count} jobs ran"
    print(count / (ended - job_times[0]))


main()
