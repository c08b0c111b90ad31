import os
import time

from dbos import DBOS, DBOSClient


def drain(job, arguments, has_run_all):
    """Queues a workflow for each list of arguments, runs them, and gives the time of the end."""
    url = os.environ["DATABASE_URL"]
    DBOS.workflow(name="job")(job)

    def launch():
        DBOS(config={"name": "bench", "system_database_url": url, "log_level": "WARNING"})
        DBOS.launch()
        DBOS.register_queue("jobs")

    # The first launch makes the tables. Nothing runs while the queue is filled.
    launch()
    DBOS.destroy()
    client = DBOSClient(system_database_url=url)
    for each in arguments:
        client.enqueue({"queue_name": "jobs", "workflow_name": "job"}, *each)
    launch()
    while not has_run_all():
        time.sleep(0.01)
    while client.list_workflows(status=["ENQUEUED", "PENDING"], limit=1):
        time.sleep(0.01)
    ended = time.perf_counter()
    assert not client.list_workflows(status="ERROR", limit=1)
    client.destroy()
    DBOS.destroy()
    return ended
