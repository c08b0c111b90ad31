"""For each line of its input, prints the milliseconds that the line's expression took."""

import json
import sys
import time
from uuid import uuid4

from slateplane import Client

records = Client().records("jobs")
for line in sys.stdin:
    given = json.loads(line)
    expression = compile(given["expression"], "feature", "eval")
    started = time.perf_counter()
    eval(expression, {"records": records, "uuid4": uuid4, **given})
    print((time.perf_counter() - started) * 1000, flush=True)
