"""Creates a record, and works on it and on its child, with OpenTelemetry set up."""

import os

import anthropic
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from slateplane import Client

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
jobs = Client().records("traced")


def ask(claim):
    url = os.environ["SLATEPLANE_URL"] + "/v1/upstreams/anthropic"
    messages = anthropic.Anthropic(base_url=url, api_key=claim.token).messages
    question = [{"role": "user", "content": "a-private-value"}]
    return messages.create(model="m", max_tokens=9, messages=question).content[0].text


def job(claim):
    if claim.id == "python":
        claim.children("parts", "traced", [{"note": "a-private-value"}], ids=["part"])
    else:
        claim.step("ask", lambda: ask(claim))


with trace.get_tracer("test").start_as_current_span("order"):
    jobs.create("python", {"note": "a-private-value"})
jobs.work("run", job, token=True, drain=True)
