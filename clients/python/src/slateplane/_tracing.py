"""Spans for jobs and steps. They use OpenTelemetry only if the program has imported it."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator
from typing import Any

from .errors import Waiting

NO_SPAN = contextlib.nullcontext()


@functools.cache
def _propagator() -> Any:
    module = importlib.import_module("opentelemetry.trace.propagation.tracecontext")
    return module.TraceContextTextMapPropagator()


def current_traceparent() -> str | None:
    if "opentelemetry.trace" not in sys.modules:
        return None
    carrier: dict[str, str] = {}
    _propagator().inject(carrier)
    return carrier.get("traceparent")


def job_span(
    class_name: str, task: str, id: str, traceparent: str | None
) -> contextlib.AbstractContextManager[None]:
    """A job goes on with its record's trace, or else begins one."""
    if "opentelemetry.trace" not in sys.modules:
        return NO_SPAN
    parent = _propagator().extract({"traceparent": traceparent} if traceparent else {})
    attributes = {"slateplane.class": class_name, "slateplane.id": id, "slateplane.field": task}
    return _span(f"job {class_name}/{task}", context=parent, attributes=attributes)


def step_span(name: str) -> contextlib.AbstractContextManager[None]:
    return _span(f"step {name}") if "opentelemetry.trace" in sys.modules else NO_SPAN


@contextlib.contextmanager
def _span(name: str, **options: Any) -> Iterator[None]:
    """An error's message may hold values, so the span says only that it failed."""
    trace = sys.modules["opentelemetry.trace"]
    with trace.get_tracer("slateplane").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False, **options
    ) as span:
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Waiting):
                span.set_status(trace.StatusCode.ERROR)
            raise
