"""A lease that renews itself, and that sends its release for as long as it may be live."""

import asyncio
import copy
import itertools
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, TypeVar

from .._batcher import ALONE
from .._calls import Call, make_call
from .._loop import now, spawn
from .._retry import is_fault, may_pass, short_pause
from .._transport import Transport
from ..errors import LeaseLost

Result = TypeVar("Result")

Exchange = Callable[[Call], Awaitable[Any]]
"""A pool's way to make a release's first attempt. It may answer `ALONE`."""

LONGEST_PAUSE_SECONDS = 5
# A lease token expires with the credential of the last renewal, and a pod's is replaced only
# minutes before its end.
TOKEN_RENEWAL_SECONDS = 30


class LeaseKeeper:
    def __init__(
        self,
        transport: Transport,
        class_name: str,
        held: dict[str, Any],
        seconds: float,
        asked_at: float,
        is_borrowed: bool,
        has_token: bool,
    ) -> None:
        """`held` is the id, field and version. `asked_at` is when the claim was first sent."""
        self.held = held
        self.renewal = held | {"lease_seconds": seconds}
        self.is_borrowed = is_borrowed
        """Its claimer renews it, so this only asks whether it is still live."""
        self.loss: Exception | None = None
        self.lost = threading.Event()
        self.on_loss: Callable[[], None] | None = None
        self.is_released = False
        self.releasing: asyncio.Task[Any] | None = None
        self._transport = transport
        self._class_name = class_name
        self.seconds = seconds
        self._renew_after = min(seconds / 3, TOKEN_RENEWAL_SECONDS if has_token else math.inf)
        # The lease runs from a moment between these two, whatever the gateway's clock says.
        self._confirmed_at = asked_at
        self._tried_at = now()
        self._timer: asyncio.TimerHandle | None = None
        self._early_end: asyncio.TimerHandle | None = None
        self._ends_at: float | None = None
        self._renewing: asyncio.Task[None] | None = None
        self._is_kept = False
        self._withheld = 0
        """Saves that have met a fault. Meanwhile nothing is renewed, in case it repeats."""

    def call(self, operation: str, given: Mapping[str, Any]) -> Call:
        return make_call(self._class_name, operation, given)

    def raise_if_lost(self) -> None:
        if self.loss:
            raise copy.copy(self.loss) from self.loss.__cause__

    def expect_end(self, lease: Mapping[str, Any]) -> None:
        """Notes from a claim's or a renewal's answer whether a timeout or deadline comes first."""
        seconds = lease.get("ends_in_seconds")
        self._ends_at = None if seconds is None else now() + seconds + 0.001

    async def start(self) -> None:
        # After a long wait for a task, only a renewal tells how much of the lease is left.
        if now() > self._confirmed_at + self.seconds / 3:
            deadline = self._tried_at + self.seconds
            await self._renew(lambda: deadline)
        self._keep()

    def stop(self) -> None:
        self._is_kept = False
        if self._timer:
            self._timer.cancel()
        if self._early_end:
            self._early_end.cancel()
        if self._renewing:
            self._renewing.cancel()
        self._early_end = self._timer = self._renewing = None

    def _keep(self) -> None:
        self.stop()
        self._is_kept = True
        self._set_timer(self._renew_after, self._renew_now)
        if self._ends_at is not None:
            # That renewal is refused with the reason, unless the deadline has been moved.
            loop = asyncio.get_running_loop()
            self._early_end = loop.call_later(self._ends_at - now(), self._renew_now)

    def _set_timer(self, seconds: float, action: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        delay = self._confirmed_at + seconds - now()
        self._timer = asyncio.get_running_loop().call_later(delay, action)

    def _renew_now(self) -> None:
        if self._is_kept and not self._renewing:
            self._set_timer(self.seconds, lambda: self._lose(_ran_out("renewed")))
            if not self._withheld:
                self._renewing = spawn(self._renew_and_go_on())

    async def _renew_and_go_on(self) -> None:
        try:
            # The timer ends it.
            await self._renew(lambda: math.inf)
        except Exception as error:
            self._lose(error)
        else:
            self._renewing = None
            self._keep()

    async def _renew(self, deadline: Callable[[], float]) -> None:
        call = (
            make_call(None, "whoami", {}) if self.is_borrowed else self.call("renew", self.renewal)
        )

        async def attempt(_: int) -> float:
            sent_at = self._tried_at = now()
            self.expect_end(await self._transport.attempt_now(call))
            return sent_at

        self._confirmed_at = await self._insist(attempt, deadline, "renewed")

    def _lose(self, loss: Exception) -> None:
        self.stop()
        # A release on its way may be what ended the lease, so its own answer decides.
        if self.loss or self.is_released or self.releasing:
            return
        self.loss = loss
        self.lost.set()
        if self.on_loss:
            self.on_loss()

    def _judge(self, call: Call, refusal: Exception) -> None:
        """LEASE_LOST may be about another task's fence, or in a batch about another record."""
        if not isinstance(refusal, LeaseLost):
            return
        if call.operation != "batch" and refusal.details.get("field") == self.held["field"]:
            self._lose(refusal)
        else:
            self._renew_now()

    async def send(self, call: Call) -> Any:
        """Makes one of the job's calls, again and again while the lease is live."""
        if not self._is_kept:
            return await self._transport.send(call)
        faults = 0
        for attempt in itertools.count():
            try:
                return await self._transport.attempt(call)
            except Exception as error:
                # Renewals would go on succeeding, so a fault that repeats has to end here.
                faults += is_fault(error)
                if not may_pass(error) or faults > self._transport.settings.retries:
                    self._judge(call, error)
                    raise
                await asyncio.sleep(self._pause(error, attempt))
                self.raise_if_lost()
                if not self._is_kept:
                    raise
        return None

    async def save(self, call: Call) -> Any:
        """Sends a step's result until the gateway has judged it, or the lease is over."""
        has_met_fault = False
        try:
            for attempt in itertools.count():
                try:
                    return await self._transport.attempt(call)
                except Exception as error:
                    if not may_pass(error):
                        self._judge(call, error)
                        raise
                    if is_fault(error) and not has_met_fault:
                        has_met_fault = True
                        self._withheld += 1
                    await asyncio.sleep(self._pause(error, attempt))
                    self.raise_if_lost()
                    if not self._is_kept:
                        raise
        finally:
            if has_met_fault:
                self._withheld -= 1
                self._renew_now()

    def release(self, call: Call, exchange: Exchange | None = None) -> asyncio.Task[Any]:
        """Sends a release, or a batch that holds one. It goes on even if nobody waits for it."""
        self.releasing = spawn(self._release(call, exchange))
        return self.releasing

    async def _release(self, call: Call, exchange: Exchange | None) -> Any:
        async def attempt(count: int) -> Any:
            try:
                if count == 0 and exchange and (answer := await exchange(call)) is not ALONE:
                    return answer
                return await self._transport.attempt_now(call, alone=count > 0 or bool(exchange))
            except Exception as error:
                # So that a fault which repeats cannot hold the task for ever.
                if is_fault(error):
                    self.stop()
                raise

        try:
            # A renewal may have got through unanswered, so the last one that was tried counts.
            answer = await self._insist(attempt, lambda: self._tried_at + self.seconds, "released")
        except BaseException as error:
            self.releasing = None
            if isinstance(error, LeaseLost) and error.status is None:
                self._lose(error)
            elif isinstance(error, Exception):
                # The task is still held, unless the refusal or the next renewal says otherwise.
                if not self._is_kept:
                    self._keep()
                self._judge(call, error)
            raise
        self.releasing = None
        self.is_released = True
        self.stop()
        return answer

    def _pause(self, error: Exception, attempt: int) -> float:
        return short_pause(error, attempt, min(self.seconds / 10, LONGEST_PAUSE_SECONDS))

    async def _insist(
        self,
        attempt: Callable[[int], Coroutine[Any, Any, Result]],
        deadline: Callable[[], float],
        purpose: str,
    ) -> Result:
        """Tries until there is an answer or a refusal. A slow attempt gets another beside it."""
        unanswered: set[asyncio.Task[Result]] = set()
        failure: Exception | None = None
        with self._transport.right_of_way.take(self.seconds / 12) as mark_overdue:
            try:
                for count in itertools.count():
                    unanswered.add(spawn(attempt(count)))
                    again_at = now() + min(self.seconds / 6, LONGEST_PAUSE_SECONDS)
                    while unanswered and now() < again_at:
                        ended, unanswered = await asyncio.wait(
                            unanswered, timeout=again_at - now(), return_when="FIRST_COMPLETED"
                        )
                        for each in sorted(ended, key=lambda each: bool(each.exception())):
                            try:
                                return each.result()
                            except Exception as error:
                                if not may_pass(error):
                                    raise
                                failure = error
                                mark_overdue()
                                again_at = min(again_at, now() + self._pause(error, count))
                    await asyncio.sleep(again_at - now())
                    if now() >= deadline():
                        break
            finally:
                for each in unanswered:
                    each.cancel()
        raise _ran_out(purpose) from failure


def _ran_out(purpose: str) -> LeaseLost:
    message = f"The lease ran out before it could be {purpose}. Stop this work."
    return LeaseLost("LEASE_LOST", message)
