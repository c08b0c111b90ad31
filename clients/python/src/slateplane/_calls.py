"""A call of an operation: from Python's arguments, with their short forms, to the gateway's."""

import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast, get_args
from urllib.parse import quote, urlencode

from ._generated.routes import ROUTES, Route
from ._tracing import current_traceparent
from ._values import UNSET, Add, properties_of, serialize, to_json
from .errors import SlateplaneError
from .types import Operator, Premises, Term, Where, Write, Writes

OPERATORS = frozenset(get_args(Operator))
# These need no stored reply. A renewal's would be out of date, and the others are made once.
SAFE_TO_REPEAT = frozenset({"renew", "save_step", "create_children"})
PATH_PARAMETER = re.compile(r"\{(\w+)\}")


def _file_route(method: str, *options: str) -> Route:
    path = "/v1/classes/{class}/records/{id}/files/{field}"
    return Route(method, path, frozenset(["id", "field"]), frozenset(options), False, False)


# Their bodies are bytes, so they are not generated with the others.
FILE_ROUTES = {
    "upload_file": _file_route("PUT", "expected_version", "evidence", "idempotency_key"),
    "download_file": _file_route("GET", "version", "archived", "namespace"),
}
ALL_ROUTES = ROUTES | FILE_ROUTES


class Call(NamedTuple):
    class_name: str | None
    operation: str
    inputs: dict[str, Any]
    key: str | None
    """The idempotency key, which stays the same through all attempts."""
    traceparent: str | None = None
    content: bytes | None = None
    """Of an upload, whose inputs then go in the query."""
    headers: Mapping[str, str] | None = None

    @property
    def route(self) -> Route:
        return ALL_ROUTES[self.operation]

    def as_request(self) -> tuple[str, str | bytes | None]:
        """The path with its query, and the body."""
        rest = dict(self.inputs)
        if self.class_name is not None:
            rest["class"] = self.class_name
        path = PATH_PARAMETER.sub(lambda name: quote(rest.pop(name[1]), safe=""), self.route.path)
        if self.route.method not in ("GET", "DELETE") and self.content is None:
            return path, serialize(rest)
        pairs = [pair for name, value in rest.items() for pair in _query_pairs(name, value)]
        return (f"{path}?{urlencode(pairs)}" if pairs else path), self.content

    def as_batch_member(self) -> str:
        keyed = {"idempotency_key": self.key} if self.key else {}
        traced = {"traceparent": self.traceparent} if self.traceparent else {}
        return serialize({"operation": self.operation, **self.inputs, **keyed, **traced})


def make_call(class_name: str | None, operation: str, given: Mapping[str, Any]) -> Call:
    route = ALL_ROUTES[operation]
    if unknown := given.keys() - route.arguments - route.options:
        known = ", ".join(sorted(route.options)) or "none"
        raise invalid_request(min(unknown), f"is not an option of {operation}. It takes: {known}.")
    inputs = dict(given)
    key = _idempotency_key(operation, inputs.pop("idempotency_key", None))
    for name in PATH_PARAMETER.findall(route.path):
        if name == "class":
            class_name = checked_name(class_name)
        else:
            inputs[name] = checked_name(inputs[name])
    # A pool claims from wherever its last job ended, and that is no part of that job.
    traceparent = None if operation == "claim_next" else current_traceparent()
    return Call(class_name, operation, _encode(operation, inputs), key, traceparent)


def checked_name(name: object) -> str:
    try:
        text = to_json(name, "id")
    except SlateplaneError:
        text = None
    # A URL drops these three, and the call would reach another route.
    if not isinstance(text, str) or text in ("", ".", ".."):
        raise SlateplaneError("INVALID_ID", f"{name!r} cannot be an id or a name.")
    return text


def _idempotency_key(operation: str, given: str | None) -> str | None:
    if given is None:
        needs_none = ALL_ROUTES[operation].method == "GET" or operation in SAFE_TO_REPEAT
        return None if needs_none else str(uuid.uuid4())
    # A header loses the spaces around it.
    key = str(given).strip()
    if not re.fullmatch("[ -~]+", key):
        raise invalid_request("idempotency_key", "must be printable ASCII.")
    return key


def _encode(operation: str, given: Mapping[str, Any], at: str = "") -> dict[str, Any]:
    """None leaves an option out. What the client does not know is for the gateway to refuse."""
    route = ALL_ROUTES.get(operation)
    arguments = route.arguments if route else frozenset()
    inputs = {name: each for name, each in given.items() if each is not None or name in arguments}
    evidence = inputs.pop("evidence", None) if route and route.lends_evidence else None
    encoded: dict[str, Any] = {}
    for name, value in inputs.items():
        match name:
            case "calls" if isinstance(value, Iterable):
                encoded[name] = [_encode_member(call, index) for index, call in enumerate(value)]
                continue
            case "writes":
                value = write_list(value, inputs.get("evidence", evidence))
            case "premises":
                value = premise_list(value)
            case "where":
                value = _term_list(value)
            case "fields" | "reopen":
                value = names(value)
        encoded[name] = to_json(value, at + name)
    return encoded


def _encode_member(call: object, index: int) -> dict[str, Any]:
    if not isinstance(call, Mapping):
        raise invalid_request(f"calls[{index}]", "must be a dict.")
    return _encode(str(call.get("operation")), call, f"calls[{index}].")


def names(fields: Iterable[str]) -> list[str]:
    """A lone string is one name, and not a list of letters."""
    return [fields] if isinstance(fields, str) else list(fields)


def write_list(writes: Writes | None, evidence: str | None = None) -> list[Write]:
    writes = properties_of(writes)
    if isinstance(writes, Mapping):
        writes = [Write(field=field, value=value) for field, value in writes.items()]
    listed = []
    for index, given in enumerate(writes or []):
        if not isinstance(given, Mapping):
            raise invalid_request(f"writes[{index}]", 'must be a dict with "field" and "value".')
        write = cast("Write", dict(given))
        if write.get("value") is UNSET:
            del write["value"]
            write["unset"] = True
        elif isinstance(added := write.get("value"), Add):
            del write["value"]
            write["add"] = added.amount
        if evidence is not None:
            write.setdefault("evidence", evidence)
        listed.append(write)
    return listed


def premise_list(premises: Premises | Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    if isinstance(premises, Mapping):
        return [{"field": field, "version": version} for field, version in premises.items()]
    return list(premises)


def _term_list(where: Where) -> list[Term]:
    if isinstance(where, Mapping):
        return [term for field, wanted in where.items() for term in _terms_on(field, wanted)]
    return list(where)


def _terms_on(field: str, given: object) -> list[Term]:
    path = f"where.{field}"
    wanted = to_json(list(given) if isinstance(given, set | frozenset) else given, path)
    if wanted is None:
        raise invalid_request(
            path, "is None. Give a value, or leave the field out to match every record."
        )
    if isinstance(wanted, list):
        if not wanted or None in wanted:
            raise invalid_request(path, "must have at least one value, and no None.")
        return [{"field": field, "op": "in", "value": wanted}]
    if isinstance(wanted, dict) and wanted and wanted.keys() <= OPERATORS:
        if None in wanted.values():
            raise invalid_request(path, "compares with None. Give a value.")
        return [{"field": field, "op": op, "value": value} for op, value in wanted.items()]
    return [{"field": field, "value": wanted}]


def _query_pairs(name: str, value: Any) -> list[tuple[str, str]]:
    if name == "where":
        return [_term_pair(term, index) for index, term in enumerate(value)]
    if name == "fields":
        return [(name, ",".join(map(_query_text, value)))]
    return [(name, _query_text(each)) for each in (value if isinstance(value, list) else [value])]


def _term_pair(term: object, index: int) -> tuple[str, str]:
    match term:
        case str():
            return "where", term
        case {"field": field, "value": value, **rest} if rest.keys() <= {"op"}:
            op = rest.get("op", "eq")
            return "where" if op == "eq" else f"where.{op}", f"{field}:{_query_text(value)}"
    raise invalid_request(f"where[{index}]", 'must have "field" and "value", and may have "op".')


def _query_text(value: object) -> str:
    return value if isinstance(value, str) else serialize(value)


def invalid_request(path: str, problem: str) -> SlateplaneError:
    return SlateplaneError("INVALID_REQUEST", f"{path} {problem}", {"path": path})
