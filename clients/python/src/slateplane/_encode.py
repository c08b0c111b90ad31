"""Python's values in the gateway's forms."""

import enum
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Final, get_args
from urllib.parse import quote

from .errors import SlateplaneError
from .types import Operator, Premises, Term, Where, Write, Writes


class _Unset(enum.Enum):
    UNSET = enum.auto()


UNSET: Final = _Unset.UNSET
"""In place of a value, unsets the field."""

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def path(*names: str) -> str:
    for name in names:
        # A URL drops the first three, and the call would reach another route.
        if name in ("", ".", "..") or UNSTORABLE.search(name):
            raise SlateplaneError("INVALID_ID", f"{name!r} cannot be an id or a name.")
    return "".join(f"/{quote(name, safe='')}" for name in names)


def to_json(value: object) -> str:
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        text.encode()
    except (TypeError, ValueError) as error:
        raise SlateplaneError("INVALID_VALUE", f"JSON cannot hold a value: {error}.") from error
    return text


def to_text(value: object) -> str:
    """For a query."""
    if isinstance(value, str) and not UNSTORABLE.search(value):
        return str.__str__(value)
    return to_json(value)


def given(options: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def names(fields: Sequence[str] | None) -> list[str] | None:
    """A lone string is one name, and not a list of letters."""
    if fields is None:
        return None
    return [fields] if isinstance(fields, str) else list(fields)


def write_list(writes: Writes | None, evidence: str | None = None) -> list[Write]:
    if isinstance(writes, Mapping):
        writes = [Write(field=field, value=value) for field, value in writes.items()]
    listed = [write.copy() for write in writes or []]
    for write in listed:
        if write.get("value") is UNSET:
            del write["value"]
            write["unset"] = True
        if evidence is not None:
            write.setdefault("evidence", evidence)
    return listed


def term_list(where: Where | None) -> list[Term]:
    if isinstance(where, Mapping):
        return [term for field, wanted in where.items() for term in _terms_on(field, wanted)]
    return list(where or [])


def _terms_on(field: str, wanted: Any) -> list[Term]:
    if wanted is None:
        advice = "Give a value, or leave the field out to match every record."
        raise SlateplaneError("INVALID_REQUEST", f"where[{field!r}] is None. {advice}")
    if isinstance(wanted, list | tuple | set | frozenset):
        return [{"field": field, "op": "in", "value": list(wanted)}]
    if isinstance(wanted, Mapping) and wanted and wanted.keys() <= set(get_args(Operator)):
        return [{"field": field, "op": op, "value": value} for op, value in wanted.items()]
    return [{"field": field, "value": wanted}]


def term_query(where: Where | None) -> list[tuple[str, str]]:
    def key(term: Term) -> str:
        return "where" if term.get("op", "eq") == "eq" else f"where.{term['op']}"

    return [(key(term), f"{term['field']}:{to_text(term['value'])}") for term in term_list(where)]


def premise_list(premises: Premises | None) -> list[dict[str, Any]] | None:
    if not premises:
        return None
    return [{"field": field, "version": version} for field, version in premises.items()]
