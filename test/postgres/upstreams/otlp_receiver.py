"""A STAND-IN for a collector. It reads OTLP with the official messages, and prints each span."""

import http.server
import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(attributes):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in attributes}


class Receiver(http.server.BaseHTTPRequestHandler):
    def body(self):
        if "content-length" in self.headers:
            return self.rfile.read(int(self.headers["content-length"]))
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return content

    def do_POST(self):
        for resource in ExportTraceServiceRequest.FromString(self.body()).resource_spans:
            for span in [span for scope in resource.scope_spans for span in scope.spans]:
                line = {
                    "service": plain(resource.resource.attributes)["service.name"],
                    "name": span.name,
                    "trace": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "failed": span.status.code == 2,
                    "attributes": plain(span.attributes),
                    "whole": str(span),
                }
                print(json.dumps(line), flush=True)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
