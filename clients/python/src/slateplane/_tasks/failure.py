"""A job's exception as the task's `last_error`: its causes, with the root cause last."""

import traceback

from .._values import UNSTORABLE

LONGEST_TEXT = 4000
LONGEST_MESSAGE = 2000
LONGEST_SIBLING = 200
MOST_CAUSES = 8
MOST_FRAMES = 10
MOST_SIBLINGS = 5


def failure_text(error: BaseException) -> str:
    chain = [error]
    while (cause := _cause_of(chain[-1])) is not None and all(cause is not e for e in chain):
        chain.append(cause)
    text = "\nCaused by:\n".join("\n".join(_lines_of(each)) for each in chain[-MOST_CAUSES:])
    return UNSTORABLE.sub("\ufffd", text[-LONGEST_TEXT:])


def _cause_of(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        first: BaseException = error.exceptions[0]
        return first
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _lines_of(error: BaseException) -> list[str]:
    frames = list(traceback.walk_tb(error.__traceback__))[-MOST_FRAMES:]
    siblings = error.exceptions[1:] if isinstance(error, BaseExceptionGroup) else ()
    return [
        *(f'  File "{f.f_code.co_filename}", line {n}, in {f.f_code.co_name}' for f, n in frames),
        _headline(error, LONGEST_MESSAGE),
        *(f"Also: {_headline(each, LONGEST_SIBLING)}" for each in siblings[:MOST_SIBLINGS]),
    ]


def _headline(error: BaseException, longest: int) -> str:
    try:
        message = str(error)[:longest].strip()
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
