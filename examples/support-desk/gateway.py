"""A gateway for the length of the example: on DATABASE_URL, or else on a temporary database."""

import contextlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from slateplane import Client, Records

HERE = Path(__file__).resolve().parent
SLATEPLANE = ["node", str(HERE.parent.parent / "dist/cli/main.js")]


@contextlib.contextmanager
def running_gateway() -> Iterator[Callable[[str], Records]]:
    """Gives a function that makes a key, and opens the tickets with it."""
    with tempfile.TemporaryDirectory(prefix="support-desk-") as folder:
        serve = [*SLATEPLANE, "serve", "--port", "0", "--policy", str(HERE / "tickets.yaml")]
        server = subprocess.Popen(serve, cwd=folder, stderr=subprocess.PIPE, text=True)
        try:
            url = _listening_url(server)
            threading.Thread(target=server.stderr.read, daemon=True).start()

            def tickets_as(name: str) -> Records:
                create = [*SLATEPLANE, "key", "create", name]
                made = subprocess.run(create, cwd=folder, capture_output=True, text=True)
                if made.returncode != 0:
                    raise SystemExit(made.stderr)
                return Client(url, token=made.stdout).records("tickets")

            yield tickets_as
        finally:
            server.terminate()
            server.wait()


def _listening_url(server: subprocess.Popen[str]) -> str:
    log = ""
    for line in server.stderr:
        if '"message":"listening"' in line:
            return json.loads(line)["url"]
        log += line
    raise SystemExit(f"The gateway did not start:\n{log}")
