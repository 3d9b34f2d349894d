"""An async generator as a plain one, for a thread beside its event loop."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterable, Iterator
from typing import Any

from ._inputs import is_frame

_ROWS_AT_ONCE = 1024
"""Each trip to the loop costs as much as hundreds of rows."""


@contextlib.contextmanager
def pulled(data: object) -> Iterator[object]:
    """Any other input stays as it is. Leaving the block ends a wait for the generator."""
    if not isinstance(data, AsyncIterable) or is_frame(data):
        yield data
        return
    import asyncio
    from concurrent.futures import Future

    loop, source = asyncio.get_running_loop(), aiter(data)
    trip: Future[list[Any]] = Future()
    is_open = True

    async def some() -> list[Any]:
        items: list[Any] = []
        while is_open and len(items) < _ROWS_AT_ONCE:
            try:
                item = await anext(source)
            except StopAsyncIteration:
                break
            # The generator may change what it has yielded, once it goes on.
            items.append(item.copy() if type(item) in (dict, list) else item)
            if type(item) not in (tuple, dict, list):
                break
        if not is_open:
            raise asyncio.CancelledError
        return items

    def items() -> Iterator[Any]:
        nonlocal trip
        while part := (trip := asyncio.run_coroutine_threadsafe(some(), loop)).result():
            yield from part

    try:
        yield items()
    finally:
        is_open = False
        trip.cancel()
