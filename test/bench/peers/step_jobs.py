"""`step_jobs.py SIDE COUNT` queues jobs of five steps, runs them, and prints the jobs a second.

The time runs from the first step, and so leaves out starting up and DBOS's first poll. It ends when
every job's outcome is stored.
"""

import functools
import sys
import time
import uuid

STEPS = 5
WORKERS = 16
step_times = []


def think(number):
    step_times.append(time.perf_counter())
    return {"step": number, "text": "what a model might have said"}


def run_slateplane(count):
    from slateplane import Client

    def job(claim):
        for number in range(STEPS):
            claim.step(f"step-{number}", functools.partial(think, number))

    with Client() as client:
        jobs = client.records("jobs")
        for _ in range(count):
            jobs.create(str(uuid.uuid4()))
        jobs.work("work", job, concurrency=WORKERS, drain=True)
        ended = time.perf_counter()
        counts = jobs.counts("work")["counts"]
        assert counts["done"] == sum(counts.values()), counts
    return ended


def run_dbos(count):
    from dbos import DBOS
    from dbos_queue import drain

    step = DBOS.step()(think)

    def job():
        for number in range(STEPS):
            step(number)

    return drain(job, [[]] * count, lambda: len(step_times) == count * STEPS)


def main():
    side, count = sys.argv[1], int(sys.argv[2])
    ended = {"slateplane": run_slateplane, "dbos": run_dbos}[side](count)
    assert len(step_times) == count * STEPS, f"{len(step_times)} steps ran for {count} jobs"
    print(count / (ended - step_times[0]))


main()
