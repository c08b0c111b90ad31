"""What lets a job outlast its worker.

Each run starts at the job's first line, and finished calls answer from the store.
"""

import abc
import asyncio
import concurrent.futures
import contextlib
import inspect
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypedDict, Unpack

from .._calls import checked_name, invalid_request, write_list
from .._tracing import step_span
from .._values import Duration, serialize, to_json, to_seconds
from ..errors import ChildFailed, Conflict
from ..types import Child, Premises, Writes

# Checked before a step is paid for. It leaves room for the "#2" of a call that is saved in parts.
LONGEST_NAME = 120
LARGEST_PAGE = 500
MOST_CHILDREN = 1000
# A call of this many characters is under the gateway's 1 MiB, even at four bytes each.
LONGEST_CALL = 250_000


class StepOptions(TypedDict, total=False):
    into: str
    """A field that gets the result, in the commit that saves it."""
    evidence: str
    premises: Premises


class AsyncSteps(abc.ABC):
    """The blocking client's threads use its state too, so each change to that is one operation."""

    def __init__(self, saved: dict[str, Any]) -> None:
        self._saved = saved
        self._used: dict[str, object] = {}
        self._running: set[concurrent.futures.Future[None]] = set()

    @abc.abstractmethod
    def _raise_unless_held(self) -> None:
        """Raises once the lease is lost or given up, or a wait has begun."""

    @abc.abstractmethod
    async def _read(self, operation: str, given: Mapping[str, Any]) -> Any: ...

    @abc.abstractmethod
    async def _save(self, operation: str, given: Mapping[str, Any]) -> Any:
        """Makes a fenced change that does no harm if it is repeated."""

    @abc.abstractmethod
    async def _begin_wait(self, until: Mapping[str, Any]) -> NoReturn:
        """Gives the task up until then, and raises `Waiting`."""

    async def step(
        self, name: str, action: Callable[[], object], **options: Unpack[StepOptions]
    ) -> Any:
        """Runs `action` and saves its result, unless an earlier run has.

        Gives the result as it reads back from JSON.
        """
        with self._step_named(name, options):
            if name in self._saved:
                return self._saved[name]
            if into := options.get("into"):
                await self._check_can_write(into)
            with step_span(name):
                result = action()
                result = await result if inspect.isawaitable(result) else result
                return await self._save_result(name, result, options)

    async def children(
        self,
        name: str,
        class_name: str,
        values: Iterable[Writes],
        *,
        fields: Sequence[str] | None = None,
        task: str | None = None,
        ids: Sequence[str] | None = None,
        return_failed: bool = False,
    ) -> list[Child]:
        """Creates a record with each of these values, once, and waits until their tasks have ended.

        Gives them in order. If one is not done it raises `ChildFailed`, unless `return_failed`.
        """
        with self._named(name):
            if name not in self._saved:
                given = _children_of(class_name, list(values), task, ids)
                with self._while_running():
                    await self._create_children(name, given)
                if given:
                    await self._begin_wait({"children": True})
            children = await self._ended_children(name, fields)
            failed = [child for child in children if child["state"] != "done"]
            if failed and not return_failed:
                raise ChildFailed(name, failed)
            return children

    async def sleep(self, name: str, duration: Duration) -> None:
        """Waits for this long, once."""
        with self._named(name):
            seconds = to_seconds(duration, "duration")
            if name not in self._saved:
                await self._begin_wait({"name": name, "seconds": seconds})

    async def wait_for(
        self, field: str, *, timeout: Duration | None = None, name: str | None = None
    ) -> Any:
        """Waits until the field has a value, and gives it, or None after the timeout.

        Later runs get the same answer. Another wait for the field needs a `name`, and a new write.
        """
        name = f"wait:{field}" if name is None else name
        with self._named(name):
            limit = {} if timeout is None else {"seconds": to_seconds(timeout, "timeout")}
            await self._check_can_wait_for(field)
            # A write that leaves the field with no value ends a wait too. Another then follows it.
            waits = self._parts_of(name)
            last = self._saved[waits[-1]] if waits else {}
            if last.get("ended_by") == "time" or "value" in last:
                return last.get("value")
            state = (await self._read("get_record", {"fields": [field]}))["fields"][field]
            following = f"{name}#{len(waits) + 1}"
            premise = {"field": field, "version": state["version"]}
            if "value" not in state or state["version"] <= self._last_heard(field):
                await self._begin_wait({"name": following, "premises": [premise], **limit})
            ending = {"ended_by": "premise", **premise, "value": state["value"]}
            self._saved[following] = await self._save_result(following, ending, {})
            return state["value"]

    @contextlib.contextmanager
    def _named(self, name: str) -> Iterator[None]:
        """A call that raises gives its name back, so that the job can try again."""
        self._raise_unless_held()
        if not _is_step_name(name):
            raise invalid_request("name", 'must have 1 to 120 printable characters, and no "#".')
        call = object()
        if self._used.setdefault(checked_name(name), call) is not call:
            advice = "Give each step and wait a name of its own."
            raise invalid_request("name", f'"{name}" was already used in this run. {advice}')
        try:
            yield
        except BaseException:
            del self._used[name]
            raise

    @contextlib.contextmanager
    def _while_running(self) -> Iterator[None]:
        ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._running.add(ended)
        try:
            yield
        finally:
            self._running.remove(ended)
            ended.set_result(None)

    @contextlib.contextmanager
    def _step_named(self, name: str, options: StepOptions) -> Iterator[None]:
        if unknown := options.keys() - StepOptions.__optional_keys__:
            raise TypeError(f"step() has no option {min(unknown)!r}")
        with self._named(name), self._while_running():
            yield

    async def _let_steps_end(self, seconds: float) -> None:
        """Gives running steps time to be saved, so that they are not paid for again."""
        if running := self._running.copy():
            await asyncio.wait([asyncio.wrap_future(each) for each in running], timeout=seconds)

    async def _save_result(self, name: str, result: object, options: StepOptions) -> Any:
        value = to_json(result, name)
        given = {**options, "name": name, "value": value}
        if (into := given.pop("into", None)) is not None:
            given["writes"] = {into: value}
        try:
            return (await self._save("save_step", given))["value"]
        except Conflict:
            # Somebody has written `into` meanwhile. The next attempt must neither pay again nor
            # write over that.
            if into is not None and options.get("premises") is None:
                self._saved[name] = await self._save_result(name, value, {})
            raise

    async def _check_can_write(self, field: str) -> None:
        check_can_write(await self._read("describe_class", {}), field)

    def _last_heard(self, field: str) -> int:
        """The newest version of a field that has answered one of this job's waits."""
        endings = (each for name, each in self._saved.copy().items() if "#" in name)
        own = (each for each in endings if isinstance(each, dict) and each.get("field") == field)
        return max((ending["version"] for ending in own), default=0)

    def _parts_of(self, name: str) -> list[str]:
        numbered = (f"{name}#{number}" for number in itertools.count(1))
        return list(itertools.takewhile(self._saved.__contains__, numbered))

    async def _create_children(self, name: str, children: list[Any]) -> None:
        """The parts are saved as NAME#1, NAME#2 and so on. The last is NAME, which says so."""
        made = sum(len(self._saved[part]) for part in self._parts_of(name))
        while name not in self._saved:
            part = _first_that_fit(children[made : made + MOST_CHILDREN])
            made += len(part)
            own = name if made >= len(children) else f"{name}#{len(self._parts_of(name)) + 1}"
            if part:
                answer = await self._save("create_children", {"name": own, "children": part})
                self._saved[own] = answer["ids"]
            else:
                self._saved[own] = await self._save_result(own, [], {})

    async def _ended_children(self, name: str, fields: Sequence[str] | None) -> list[Child]:
        children: list[Child] = []
        for part in [*self._parts_of(name), name]:
            given = {"name": part, "fields": fields, "limit": LARGEST_PAGE}
            while True:
                page = await self._read("list_children", given)
                if not all(child["ended"] for child in page["children"]):
                    await self._begin_wait({"children": True})
                children += page["children"]
                if page["next_cursor"] is None:
                    break
                given["cursor"] = page["next_cursor"]
        return children

    async def _check_can_wait_for(self, field: str) -> None:
        declared = (await self._read("describe_class", {}))["fields"].get(field, {})
        if declared.get("relies_on"):
            raise invalid_request(
                "field",
                f'"{field}" has reliesOn, and a saved answer would outlive it. Give a task "when: '
                f'{{ {field}: [...] }}" instead, which stops holding when the value is unset.',
            )
        if declared.get("mode") not in ("versioned", "soft"):
            problem = f'"{field}" is not a versioned or soft field that you may read.'
            raise invalid_request("field", problem)


def _is_step_name(name: object) -> bool:
    if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME or "#" in name:
        return False
    return name.isprintable() or all(unicodedata.category(each)[0] != "C" for each in name)


def _children_of(
    class_name: str, values: list[Writes], task: str | None, ids: Sequence[str] | None
) -> list[Any]:
    if ids is not None and len(ids) != len(values):
        raise invalid_request("ids", "must have one id for each child.")
    shared = {"class": class_name} | ({} if task is None else {"task": task})
    children = [
        {**shared, **({} if ids is None else {"id": ids[index]}), "writes": write_list(each)}
        for index, each in enumerate(values)
    ]
    return list(to_json(children, "children"))


def _first_that_fit(children: list[Any]) -> list[Any]:
    """As many as one call can carry, and at least one."""
    lengths = itertools.accumulate(len(serialize(child)) for child in children)
    return children[: max(1, sum(length <= LONGEST_CALL for length in lengths))]


def check_can_write(described: Mapping[str, Any], field: str) -> None:
    """For `into`, before the work is paid for."""
    declared = described["fields"].get(field, {})
    takes_none = declared.get("mode") == "counter" or declared.get("type") == "file"
    if field not in described["scopes"]["write"] or takes_none:
        raise invalid_request("into", f'"{field}" is not a field that you may write a value to.')
