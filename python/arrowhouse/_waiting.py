"""Waiting for native work, in a thread or in an event loop."""

from __future__ import annotations

import atexit
import contextlib
import sys
from typing import TypeVar

from . import _native
from ._progress import Reporter

T = TypeVar("T")

_SLICE_SECONDS = 0.05
"""Python sees a signal only between slices."""

_CLEAN_UP_SECONDS = 0.75
"""How long stopped work may hold up its caller. What is left goes on in the background."""

_EXIT_SECONDS = 5.0


def wait(task: _native.Task[T], reporter: Reporter | None = None) -> T:
    """The task's result. Any exception meanwhile, such as KeyboardInterrupt, stops it."""
    try:
        while not task.wait(_SLICE_SECONDS):
            if reporter:
                reporter.show()
        if reporter:
            reporter.show()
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
    return task.result()


async def wait_async(task: _native.Task[T], reporter: Reporter | None = None) -> T:
    """The task's result. Cancelling the caller stops it, unless it has come too far to be run again."""
    import asyncio  # It takes longer to import than this whole package.

    loop = asyncio.get_running_loop()
    done: asyncio.Future[None] = loop.create_future()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # The loop may have closed.
            loop.call_soon_threadsafe(done.set_result, None)

    task.when_done(wake)
    try:
        while not done.done():
            await asyncio.wait([done], timeout=_SLICE_SECONDS if reporter and reporter.is_active else None)
            if reporter:
                reporter.show()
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
    return task.result()


@atexit.register
def _let_loads_clean_up() -> None:
    if task := _native.clean_up():
        task.wait(_EXIT_SECONDS)
