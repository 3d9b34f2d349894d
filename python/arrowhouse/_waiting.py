"""Waiting for native work, in a thread or in an event loop."""

from __future__ import annotations

import atexit
import contextlib
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from . import _native
from ._errors import DataError, Error, UsageError, of_kind
from ._progress import Reporter

T = TypeVar("T")

_SLICE_SECONDS = 0.05
"""Python sees a signal only between slices."""

_CLEAN_UP_SECONDS = 0.75
"""How long stopped work may hold up its caller. What is left goes on in the background."""

_EXIT_SECONDS = 5.0


class Deadline:
    """The end of a call's `timeout`."""

    def __init__(self, seconds: float) -> None:
        if not seconds > 0:
            raise UsageError("timeout: write a number of seconds above 0, or None")
        self.message = f"the call was stopped at its timeout of {seconds:g} s"
        self._due = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._due - time.monotonic()

    def error(self) -> Error:
        return of_kind("Timeout", self.message, None, None, may_have_taken_effect=True)

    def bound(self, source: Iterable[T]) -> Iterator[T]:
        """The items of a source that runs on the caller's thread, where no wait can see the time pass."""
        for item in source:
            if self.seconds_left <= 0:
                raise self.error()
            yield item


class Steps:
    """Feeds an insert with the later parts of its input."""

    def __init__(self, feed: _native.Feed, parts: Iterator[_native.Part]) -> None:
        self._feed, self._parts = feed, parts
        self._has_ended = False
        self.failure: Exception | None = None

    def next(self) -> _native.Task[bool] | None:
        """Runs the caller's generator for one part. The task says whether the insert wants another."""
        if self._has_ended:
            return None
        try:
            part = next(self._parts, None)
        except Exception as failure:
            self._has_ended, self.failure = True, failure
            prefix = "" if isinstance(failure, Error) else f"the source failed: {type(failure).__name__}: "
            return self._feed.fail(f"{prefix}{failure}")
        self._has_ended = part is None
        return self._feed.push(part)


def _look(task: _native.Task[T], reporter: Reporter | None, deadline: Deadline | None) -> None:
    if reporter:
        reporter.show()
    if deadline and deadline.seconds_left <= 0 and not task.wait(0) and not task.is_too_late():
        raise deadline.error()


def _outcome(task: _native.Task[T], steps: Steps | None) -> T:
    """An insert that fails because its source did has that cause, and the class of one of our own errors."""
    try:
        return task.result()
    except DataError as error:
        if not steps or not (cause := steps.failure) or str(cause) not in str(error):
            raise
        if not isinstance(cause, Error):
            raise error from cause
        own = type(cause)(str(error))
        own.code, own.row, own.may_have_taken_effect = cause.code, cause.row, error.may_have_taken_effect
        raise own from cause


def wait(
    task: _native.Task[T],
    reporter: Reporter | None = None,
    deadline: Deadline | None = None,
    steps: Steps | None = None,
) -> T:
    """The task's result. Any exception meanwhile, such as KeyboardInterrupt, stops it."""

    def finish(work: _native.Task[Any]) -> None:
        while not work.wait(_SLICE_SECONDS):
            _look(task, reporter, deadline)
        _look(task, reporter, deadline)

    try:
        while steps and (step := steps.next()):
            finish(step)
            if not step.result():
                break
        finish(task)
    except BaseException as interruption:
        task.cancel()
        try:
            while not task.wait(_CLEAN_UP_SECONDS) and task.is_too_late():
                pass
            if task.is_too_late() and sys.version_info >= (3, 11):
                interruption.add_note("This came too late to stop the job, which has stored its rows.")
        finally:
            task.abort()
        raise
    return _outcome(task, steps)


async def wait_async(
    task: _native.Task[T],
    reporter: Reporter | None = None,
    deadline: Deadline | None = None,
    steps: Steps | None = None,
) -> T:
    """The task's result. Cancelling the caller stops it, unless it has come too far to be run again."""
    import asyncio  # It takes longer to import than this whole package.

    loop = asyncio.get_running_loop()

    def end_of(work: _native.Task[Any]) -> asyncio.Future[None]:
        end: asyncio.Future[None] = loop.create_future()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop may have closed.
                loop.call_soon_threadsafe(end.set_result, None)

        work.when_done(wake)
        return end

    async def finish(work: asyncio.Future[Any]) -> None:
        slice_seconds = _SLICE_SECONDS if deadline or reporter and reporter.is_active else None
        while not work.done() and not done.done():
            await asyncio.wait({work, done}, timeout=slice_seconds, return_when=asyncio.FIRST_COMPLETED)
            _look(task, reporter, deadline)

    done = end_of(task)
    try:
        while steps and not done.done():
            making = asyncio.create_task(asyncio.to_thread(steps.next))
            await finish(making)
            if not making.done() or not (step := making.result()):
                break
            await finish(end_of(step))
        await finish(done)
    except GeneratorExit:
        task.abort()
        raise
    except BaseException as interruption:
        task.cancel()
        try:
            if isinstance(interruption, asyncio.CancelledError) and task.is_too_late():
                await asyncio.wait([done])
                return task.result()
            await asyncio.wait([done], timeout=_CLEAN_UP_SECONDS)
        finally:
            task.abort()
        raise
    return _outcome(task, steps)


@atexit.register
def _let_loads_clean_up() -> None:
    if task := _native.clean_up():
        task.wait(_EXIT_SECONDS)
